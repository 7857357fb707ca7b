/* Reads this process's job and rank from the environment variables of batch systems and MPI
 * launchers. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    const char *cluster, *job;  /* `job` is NULL outside a job */
    const char *step;           /* identifies one invocation of srun or mpirun */
    const char *user, *account; /* NULL if unknown */
    int rank;                   /* -1 unless a launcher started this process */
} kw_rank;

/* The returned strings are interned, and are never freed. */
kw_rank kw_detect_rank(void);

/* Returns the batch job of another process, or NULL if it is unknown. Free it with g_free. */
char *kw_read_process_job(uint32_t pid);

/* False if a launcher reports that this host has a lower rank. */
bool kw_is_first_local_rank(void);

/* For a rank, maps "run.db" to the interned string "run.JOB.STEP.HOST.RANK.db". Returns `path`
 * unchanged if it is NULL or this process is not a rank. */
const char *kw_get_rank_path(const kw_rank *rank, const char *path);
