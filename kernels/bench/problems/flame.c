/* A reacting flow in double precision: advection, diffusion and two-step chemistry on a square,
 * with explicit steps. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/flame.h"

constexpr int STEP_COUNT = 20;
constexpr int EDDY_CELLS = 64;
/* In cells per step. With these diffusivities, it keeps every field positive. */
constexpr double MAX_SPEED = 0.15;
constexpr int FLOPS_PER_CELL = 110;
constexpr double TOLERANCE = 1e-10;

typedef struct {
    const kw_machine *machine;
    flame_arguments initial;
    double *states[2]; /* the last step writes states[1] */
} simulation;

static struct {
    size_t cells, width, bytes;
    double *start, *eddies, *face_mask;
    simulation on_device;
} state;

static simulation create_simulation(const kw_machine *machine)
{
    const size_t line_bytes = (state.cells + 1) * sizeof(double);
    return (simulation){
        .machine = machine,
        .initial = {.in = kw_upload_data(machine, state.start, state.bytes),
                    .eddies = kw_upload_data(machine, state.eddies, line_bytes),
                    .face_mask = kw_upload_data(machine, state.face_mask, line_bytes),
                    .width = state.width},
        .states = {machine->allocate(state.bytes), machine->allocate(state.bytes)}};
}

static void run_simulation(const simulation *run)
{
    flame_arguments arguments = run->initial;
    for (size_t step = 0; step < STEP_COUNT; step++) {
        arguments.out = run->states[step % 2];
        flame_step(run->machine, (kw_grid){.x = state.cells, .y = state.cells, .z = 1}, &arguments);
        arguments.in = arguments.out;
    }
}

static void prepare_flame(kw_job *job)
{
    const size_t cells = job->size, width = cells + 2, area = width * width;
    state.cells = cells;
    state.width = width;
    const double wavenumber = M_PI * ceil((double)cells / EDDY_CELLS) / (double)cells;
    state.bytes = FLAME_FIELDS * area * sizeof(double);
    state.start = kw_host.allocate(state.bytes);
    state.eddies = KW_NEW(&kw_host, double, cells + 1);
    state.face_mask = KW_NEW(&kw_host, double, cells + 1);
    for (size_t i = 1; i < cells; i++) {
        state.eddies[i] = sqrt(MAX_SPEED / wavenumber) * sin(wavenumber * (double)i);
        state.face_mask[i] = 1;
    }
    /* The initial state has a temperature peak in each eddy, and a random mixture. */
#pragma omp parallel for
    for (size_t y = 1; y <= cells; y++) {
        for (size_t x = 1; x <= cells; x++) {
            const size_t i = y * width + x;
            const double spot = state.eddies[x] * state.eddies[y] * wavenumber / MAX_SPEED;
            state.start[FLAME_TEMPERATURE * area + i] =
                0.4 + spot * spot + 0.1 * kw_draw_uniform(1, i);
            state.start[FLAME_FUEL * area + i] = 0.8 + 0.2 * kw_draw_uniform(2, i);
            state.start[FLAME_RADICAL * area + i] = 0.02 + 0.01 * kw_draw_uniform(3, i);
        }
    }
    state.on_device = create_simulation(job->device);
    job->output = state.on_device.states[1];
    job->output_bytes = state.bytes;
    job->gflop = FLOPS_PER_CELL * STEP_COUNT * (double)(cells * cells) / KW_GIGA;
}

static void run_flame(kw_job *)
{
    run_simulation(&state.on_device);
}

/* Thermal plus chemical energy must be conserved, and `output` must match a run on the host. */
static double verify_flame(const kw_job *job, const void *output)
{
    static const double energy[FLAME_FIELDS] = {[FLAME_TEMPERATURE] = 1,
                                                [FLAME_FUEL] = FLAME_FIRST_HEAT + FLAME_SECOND_HEAT,
                                                [FLAME_RADICAL] = FLAME_SECOND_HEAT};
    const double *fields = output;
    const size_t area = state.width * state.width;
    const simulation reference = create_simulation(&kw_host);
    run_simulation(&reference);
    double max_error = 0, energy_drift = 0;
#pragma omp parallel for reduction(max : max_error) reduction(+ : energy_drift)
    for (size_t cell = 0; cell < area; cell++) {
        for (size_t field = 0, i = cell; field < FLAME_FIELDS; field++, i += area) {
            max_error = kw_fold_error(max_error, fields[i] - reference.states[1][i]);
            energy_drift += energy[field] * (fields[i] - state.start[i]);
        }
    }
    return kw_fold_error(max_error, energy_drift / (double)job->size) / TOLERANCE;
}

const kw_benchmark kw_bench_flame = {
    .prepare = prepare_flame, .run = run_flame, .verify = verify_flame};
