/* Poisson's equation in a cube, by four V-cycles from zero, in double precision: the problem of the
 * NAS benchmark MG, with a seven-point operator and fixed faces. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/multigrid.h"

constexpr int CYCLE_COUNT = 4;
constexpr int MAX_LEVELS = 12;
/* 40 for four smoothing steps, 8 for the residual, 5 each for restriction and prolongation. */
constexpr int FLOPS_PER_POINT = 58;
constexpr double MAX_RESIDUAL = 0.02; /* relative to the initial residual */

typedef struct {
    size_t cells;
    double *u, *f, *scratch;
} level;

static level levels[MAX_LEVELS], *levels_end;
static const double *source;

static size_t cells_to_bytes(size_t cells)
{
    return (cells + 1) * (cells + 1) * (cells + 1) * sizeof(double);
}

static kw_grid get_interior_grid(const level *l)
{
    return (kw_grid){.x = l->cells - 1, .y = l->cells - 1, .z = l->cells - 1};
}

static void prepare_multigrid(kw_job *job)
{
    /* `f` has a non-zero mean, so smoothing alone cannot pass verification. */
    const size_t count = cells_to_bytes(job->size) / sizeof(double);
    double *f = kw_generate_reals(1, count);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++)
        f[i] += 1;
    source = f;

    levels_end = levels;
    for (size_t cells = job->size; cells >= 2; cells /= 2) {
        const size_t bytes = cells_to_bytes(cells);
        const bool is_finest = cells == job->size;
        *levels_end++ = (level){
            .cells = cells,
            .u = is_finest ? kw_allocate_output(job, bytes) : job->device->allocate(bytes),
            .f = is_finest ? kw_upload_data(job->device, f, bytes) : job->device->allocate(bytes),
            .scratch = job->device->allocate(bytes)};
        job->gflop += CYCLE_COUNT * FLOPS_PER_POINT * pow((double)cells - 1, 3) / KW_GIGA;
    }
}

static void smooth_level(const kw_machine *machine, const level *l)
{
    multigrid_smooth(
        machine, get_interior_grid(l),
        &(multigrid_arguments){.width = l->cells + 1, .u = l->u, .f = l->f, .out = l->scratch});
    multigrid_smooth(
        machine, get_interior_grid(l),
        &(multigrid_arguments){.width = l->cells + 1, .u = l->scratch, .f = l->f, .out = l->u});
}

static void run_v_cycle(const kw_machine *machine)
{
    const level *l = levels;
    for (; l + 1 < levels_end; l++) {
        smooth_level(machine, l);
        multigrid_residual(
            machine, get_interior_grid(l),
            &(multigrid_arguments){.width = l->cells + 1, .u = l->u, .f = l->f, .out = l->scratch});
        multigrid_restrict(
            machine, get_interior_grid(l + 1),
            &(multigrid_arguments){.width = l->cells + 1, .u = l->scratch, .out = l[1].f});
        machine->clear(l[1].u, cells_to_bytes(l[1].cells));
    }
    smooth_level(machine, l);
    while (l > levels) {
        l--;
        multigrid_prolong(machine,
                          (kw_grid){.x = l->cells / 2, .y = l->cells - 1, .z = l->cells - 1},
                          &(multigrid_arguments){.width = l->cells + 1, .u = l[1].u, .out = l->u});
        smooth_level(machine, l);
    }
}

static void run_multigrid(kw_job *job)
{
    job->device->clear(levels[0].u, job->output_bytes);
    for (int i = 0; i < CYCLE_COUNT; i++)
        run_v_cycle(job->device);
}

static double verify_multigrid(const kw_job *job, const void *output)
{
    const size_t cells = job->size;
    const multigrid_arguments solved = {.width = cells + 1, .u = output, .f = source};
    double before = 0, after = 0;
#pragma omp parallel for reduction(+ : before, after)
    for (size_t z = 1; z < cells; z++) {
        for (size_t y = 1; y < cells; y++) {
            for (size_t x = 1; x < cells; x++) {
                const size_t i = multigrid_get_index(cells + 1, x, y, z);
                before += source[i] * source[i];
                after += pow(multigrid_compute_residual(&solved, i), 2);
            }
        }
    }
    return sqrt(after / before) / MAX_RESIDUAL;
}

const kw_benchmark kw_bench_multigrid = {
    .prepare = prepare_multigrid, .run = run_multigrid, .verify = verify_multigrid};
