#include "profiler/capture/job_rank.h"

#include "common/process_tree.h"

#include <unistd.h>

/* Slurm's batch, extern and interactive steps have ids from this value up. */
constexpr unsigned FIRST_SPECIAL_STEP = 0xfffffff0u;

static const char *get_first_env(const char *const *names)
{
    for (; *names; names++)
        if (g_strcmp0(g_getenv(*names), "") > 0)
            return g_intern_string(g_getenv(*names));
    return nullptr;
}
#define GET_FIRST_ENV(...) get_first_env((const char *[]){__VA_ARGS__, nullptr})

static int parse_rank(const char *text)
{
    guint64 id;
    return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT, &id, nullptr) ? (int)id : -1;
}

/* MPICH exports no id of a launch. Its proxy on every host is an ancestor of the ranks, and has
 * mpiexec's HOST:PORT as an argument. If no proxy is visible, as in a container, all launches have
 * the same key. */
static const char *find_hydra_key(void)
{
    for (pid_t pid = getppid(); pid > 0; pid = kw_read_parent_pid(pid)) {
        g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid), *text = nullptr;
        gsize length = 0;
        if (!g_file_get_contents(path, &text, &length, nullptr) ||
            !g_str_has_suffix(text, "hydra_pmi_proxy"))
            continue;
        for (const char *argument = text; argument < text + length;
             argument += strlen(argument) + 1)
            if (strcmp(argument, "--control-port") == 0 &&
                argument + strlen(argument) < text + length)
                return g_intern_string(argument + strlen(argument) + 1);
    }
    return "hydra";
}

/* `key` is the same for all ranks of one launch. It can be a secret, so only its hash is stored.
 * Returns false, and leaves `rank` unchanged, if `key` or `rank_text` is missing. */
static bool set_mpi_rank(kw_rank *rank, const char *key, const char *rank_text)
{
    if (!key || parse_rank(rank_text) < 0)
        return false;
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1),
                    *name = g_strdup_printf("mpi-%.12s", hash);
    const char *launch = g_intern_string(name);
    rank->step = rank->job ? launch : "0";
    rank->job = rank->job ? rank->job : launch;
    rank->rank = parse_rank(rank_text);
    return true;
}

/* Open MPI's job id has only 16 variable bits, so its random transport key is preferred. */
static bool detect_open_mpi_rank(kw_rank *rank)
{
    return set_mpi_rank(rank,
                        GET_FIRST_ENV("OMPI_MCA_orte_precondition_transports", "PMIX_NAMESPACE"),
                        GET_FIRST_ENV("OMPI_COMM_WORLD_RANK"));
}

/* Hydra is the launcher of MPICH and Intel MPI. srun can set PMI_RANK too, but not MPI_LOCALRANKID.
 */
static bool detect_hydra_rank(kw_rank *rank)
{
    if (!GET_FIRST_ENV("MPI_LOCALRANKID"))
        return false;
    const char *uuid = GET_FIRST_ENV("I_MPI_HYDRA_UUID");
    return set_mpi_rank(rank, uuid ? uuid : find_hydra_key(), GET_FIRST_ENV("PMI_RANK", "PMI_ID"));
}

static bool detect_srun_rank(kw_rank *rank)
{
    const char *step = GET_FIRST_ENV("SLURM_STEP_ID");
    if (!rank->job || !step || g_ascii_strtoull(step, nullptr, 10) >= FIRST_SPECIAL_STEP ||
        GET_FIRST_ENV("SLURM_PTY_PORT")) /* an srun --pty shell is not a rank */
        return false;
    rank->step = step;
    rank->rank = parse_rank(GET_FIRST_ENV("SLURM_PROCID"));
    return true;
}

/* PALS is the mpiexec of PBS on HPE Cray systems. */
static bool detect_pals_rank(kw_rank *rank)
{
    return set_mpi_rank(rank, GET_FIRST_ENV("PALS_APID"), GET_FIRST_ENV("PALS_RANKID"));
}

/* pbsdsh has no ranks or steps, so a task's id is its rank. The job script is task 1. Torque prints
 * the id in decimal, and OpenPBS as 8 hexadecimal digits. */
static void detect_pbs_task(kw_rank *rank)
{
    const char *text = GET_FIRST_ENV("PBS_TASKNUM");
    const guint64 task = text ? g_ascii_strtoull(text, nullptr, strlen(text) == 8 ? 16 : 10) : 0;
    if (GET_FIRST_ENV("PBS_JOBID") && !GET_FIRST_ENV("SLURM_JOB_ID") && task > 1) {
        rank->step = "0";
        rank->rank = (int)(task & G_MAXINT);
    }
}

/* An MPI launcher takes precedence: it starts one task of the batch system on each host, and all
 * ranks there inherit that task's variables. */
kw_rank kw_detect_rank(void)
{
    kw_rank rank = {.cluster = GET_FIRST_ENV("SLURM_CLUSTER_NAME"),
                    .job = GET_FIRST_ENV("SLURM_JOB_ID", "PBS_JOBID"),
                    .user = GET_FIRST_ENV("SLURM_JOB_USER", "PBS_O_LOGNAME"),
                    .account = GET_FIRST_ENV("SLURM_JOB_ACCOUNT", "PBS_ACCOUNT"),
                    .rank = -1};
    if (!rank.user && geteuid()) /* root may be running a prolog for any user */
        rank.user = g_intern_string(g_get_user_name());
    if (!detect_open_mpi_rank(&rank) && !detect_hydra_rank(&rank) && !detect_srun_rank(&rank) &&
        !detect_pals_rank(&rank))
        detect_pbs_task(&rank);
    return rank;
}

/* Returns the entry `name` of the NUL-separated `environment`, or NULL. */
static char *copy_variable(const char *environment, size_t length, const char *name)
{
    for (const char *entry = environment; entry < environment + length; entry += strlen(entry) + 1)
        if (g_str_has_prefix(entry, name) && entry[strlen(name)] == '=')
            return g_strdup(entry + strlen(name) + 1);
    return nullptr;
}

/* Slurm's cgroup comes first, because a process can change its environment. */
char *kw_read_process_job(uint32_t pid)
{
    g_autofree char *cgroup_path = g_strdup_printf("/proc/%u/cgroup", pid), *cgroups = nullptr,
                    *environment_path = g_strdup_printf("/proc/%u/environ", pid),
                    *environment = nullptr;
    g_auto(GStrv) parts =
        g_file_get_contents(cgroup_path, &cgroups, nullptr, nullptr)
            ? g_regex_split_simple("slurm.*?/job_([0-9]+)/", cgroups, G_REGEX_RAW, 0)
            : nullptr;
    if (parts && parts[0] && parts[1])
        return g_strdup(parts[1]);
    gsize length = 0;
    if (!g_file_get_contents(environment_path, &environment, &length, nullptr))
        return nullptr;
    char *job = copy_variable(environment, length, "SLURM_JOB_ID");
    return job ? job : copy_variable(environment, length, "PBS_JOBID");
}

bool kw_is_first_local_rank(void)
{
    return parse_rank(GET_FIRST_ENV("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                    "SLURM_LOCALID", "PALS_LOCAL_RANKID")) <= 0;
}

const char *kw_get_rank_path(const kw_rank *rank, const char *path)
{
    if (!path || rank->rank < 0)
        return path;
    const char *dot = strrchr(path, '.'),
               *extension = dot && dot > path && dot[-1] != '/' && !strchr(dot, '/') ? dot : "";
    g_autofree char *tag =
        g_strdup_printf("%s.%s.%s.%d", rank->job, rank->step, g_get_host_name(), rank->rank);
    g_autofree char *rank_path =
        g_strdup_printf("%.*s.%s%s", (int)(strlen(path) - strlen(extension)), path,
                        g_strdelimit(tag, "/", '_'), extension);
    return g_intern_string(rank_path);
}
