/* Lennard-Jones forces from a neighbour list, in double precision, on a jittered cubic lattice. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/md.h"

/* SPACING and JITTER ensure that no atom outside the neighbour list is within MD_CUTOFF. */
constexpr double SPACING = 1.1;
constexpr double JITTER = 0.1;
constexpr int FLOPS_PER_PAIR = 21;
constexpr int PROBE_COUNT = 16;
constexpr double TOLERANCE = 1e-9; /* forces reach about 100 */

static md_arguments arguments;
static const md_vector *positions;
static size_t atom_count;

static void prepare_md(kw_job *job)
{
    const size_t edge = job->size;
    atom_count = edge * edge * edge;
    int32_t *neighbours = KW_NEW(job->device, int32_t, KW_SLICED_COUNT(atom_count, MD_NEIGHBOURS));
    md_vector *host_positions = KW_NEW(&kw_host, md_vector, atom_count);
#pragma omp parallel for
    for (size_t i = 0; i < atom_count; i++) {
        const size_t x = i % edge, y = i / edge % edge, z = i / edge / edge;
        host_positions[i] = (md_vector){.x = SPACING * (double)x + JITTER * kw_draw_uniform(1, i),
                                        .y = SPACING * (double)y + JITTER * kw_draw_uniform(2, i),
                                        .z = SPACING * (double)z + JITTER * kw_draw_uniform(3, i)};
    }
    positions = host_positions;
    arguments = (md_arguments){.positions = kw_upload_data(job->device, host_positions,
                                                           atom_count * sizeof *host_positions),
                               .forces = kw_allocate_output(job, atom_count * sizeof(md_vector)),
                               .neighbours = neighbours,
                               .edge = edge};
    md_list(job->device, (kw_grid){.x = edge, .y = edge, .z = edge}, &arguments);
    job->gflop = FLOPS_PER_PAIR * MD_NEIGHBOURS * (double)atom_count / KW_GIGA;
}

static void run_md(kw_job *job)
{
    md_forces(job->device, KW_GRID_1D(atom_count), &arguments);
}

static double compute_norm(md_vector v)
{
    return sqrt(v.x * v.x + v.y * v.y + v.z * v.z);
}

static md_vector add_scaled_vector(md_vector u, double scale, md_vector v)
{
    return (md_vector){.x = u.x + scale * v.x, .y = u.y + scale * v.y, .z = u.z + scale * v.z};
}

/* Recomputes PROBE_COUNT forces over all atoms, without the list. All forces must sum to zero. */
static double verify_md(const kw_job *, const void *output)
{
    const md_vector *forces = output;
    double max_error = 0;
#pragma omp parallel for reduction(max : max_error)
    for (size_t s = KW_SAMPLE_COUNT - PROBE_COUNT; s < KW_SAMPLE_COUNT; s++) {
        const size_t atom = kw_pick_sample_index(s, atom_count);
        md_vector residual = forces[atom];
        for (size_t other = 0; other < atom_count; other++) {
            const md_vector offset = add_scaled_vector(positions[atom], -1, positions[other]);
            const double r = compute_norm(offset);
            if (other != atom && r < MD_CUTOFF)
                residual = add_scaled_vector(residual, 24 * pow(r, -8) - 48 * pow(r, -14), offset);
        }
        max_error = kw_fold_error(max_error, compute_norm(residual));
    }
    md_vector total = {};
    for (size_t i = 0; i < atom_count; i++)
        total = add_scaled_vector(total, 1, forces[i]);
    return kw_fold_error(max_error, compute_norm(total) / sqrt((double)atom_count)) / TOLERANCE;
}

const kw_benchmark kw_bench_md = {.prepare = prepare_md, .run = run_md, .verify = verify_md};
