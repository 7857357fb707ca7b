/* HPCG's problem: conjugate gradients on a stored 27-point operator, preconditioned by a four-level
 * V-cycle with symmetric Gauss-Seidel smoothing, down to a relative residual of TOLERANCE.
 *
 * The symmetric variant splits the cube into a slab for the GPU and one for the host. Each
 * preconditions its own slab, and they exchange one ghost plane per iteration. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/cg.h"

constexpr int LEVEL_COUNT = 4;
constexpr double TOLERANCE = 1e-6;
constexpr int MAX_ITERATIONS = 2000;

/* The right-hand side, the solution, the residual, the preconditioned residual, the search
 * direction, and its product with the operator. */
typedef enum { B, X, R, Z, P, AP, VECTOR_COUNT } vector;

typedef struct {
    const kw_machine *machine;
    cg_level levels[LEVEL_COUNT];
    double *vectors[VECTOR_COUNT];
} slab;

typedef struct {
    void *on_device, *on_host;
    size_t bytes;
} upload;

static struct {
    slab slabs[2], *slabs_end; /* the GPU's is first, so its work overlaps the host's */
    size_t plane_size;
    upload uploads[2 * LEVEL_COUNT + 1], *uploads_end;
    double *x, flops;
} state;

#define FOR_EACH_SLAB(s) for (const slab *s = state.slabs; s < state.slabs_end; s++)

static size_t count_points(const cg_level *level)
{
    return level->edge * level->edge * level->planes;
}

static size_t get_vector_bytes(const cg_level *level)
{
    return level->edge * level->edge * (level->planes + 2) * sizeof(double);
}

static kw_grid get_grid(const cg_level *level, size_t colours)
{
    return (kw_grid){.x = cg_halve_count(level->edge),
                     .y = cg_halve_count(level->edge),
                     .z = cg_halve_count(level->planes) * colours};
}

static double *get_interior(const slab *s, vector name)
{
    return s->vectors[name] + state.plane_size;
}

/* In the offload variant, moves `data` to pinned host memory, from which each call uploads it. */
static void register_upload(const kw_job *job, void *data, size_t bytes)
{
    if (job->variant != KW_OFFLOAD)
        return;
    *state.uploads_end = (upload){
        .on_device = data, .on_host = job->device->allocate_on_host(bytes), .bytes = bytes};
    job->device->copy(state.uploads_end++->on_host, data, bytes);
    job->device->clear(data, bytes);
}

static void add_slab(const kw_job *job, const kw_machine *machine, cg_level level, const double *b)
{
    slab *s = state.slabs_end++;
    s->machine = machine;
    for (vector v = B; v < VECTOR_COUNT; v++)
        s->vectors[v] = machine->allocate(get_vector_bytes(&level));
    machine->copy(get_interior(s, B), b + level.first_plane * state.plane_size,
                  count_points(&level) * sizeof *b);
    register_upload(job, s->vectors[B], get_vector_bytes(&level));
    for (size_t l = 0; l < LEVEL_COUNT; l++) {
        const kw_grid grid = get_grid(&level, CG_COLOURS);
        const size_t entries = KW_SLICED_COUNT(grid.x * grid.y * grid.z, CG_WIDTH);
        level.values = KW_NEW(machine, double, entries);
        level.columns = KW_NEW(machine, uint32_t, entries);
        level.in = l ? machine->allocate(get_vector_bytes(&level)) : s->vectors[R];
        level.out = l ? machine->allocate(get_vector_bytes(&level)) : s->vectors[Z];
        cg_assemble(machine, grid, &(cg_arguments){.level = level});
        register_upload(job, level.values, entries * sizeof *level.values);
        register_upload(job, level.columns, entries * sizeof *level.columns);
        s->levels[l] = level;
        level = (cg_level){.edge = cg_halve_count(level.edge),
                           .planes = cg_halve_count(level.planes),
                           .first_plane = level.first_plane / 2};
    }
}

static void prepare_cg(kw_job *job)
{
    const size_t edge = job->size;
    const size_t host_planes =
        job->variant == KW_SYMMETRIC
            ? (size_t)fmin(fmax(rint(job->host_fraction * (double)edge), 1), (double)edge - 1)
            : 0;
    state.plane_size = edge * edge;
    state.slabs_end = state.slabs;
    state.uploads_end = state.uploads;
    const double *b = kw_generate_reals(2, edge * state.plane_size);
    add_slab(job, job->device, (cg_level){.edge = edge, .planes = edge - host_planes}, b);
    if (host_planes)
        add_slab(job, &kw_host,
                 (cg_level){.edge = edge, .planes = host_planes, .first_plane = edge - host_planes},
                 b);
    job->output_bytes = edge * state.plane_size * sizeof(double);
    state.x = job->variant == KW_OFFLOAD || job->variant == KW_SYMMETRIC
                  ? job->device->allocate_on_host(job->output_bytes)
                  : nullptr;
    job->output = state.x ? state.x : get_interior(state.slabs, X);
}

/* Sweeps the colours downwards, then upwards. Ending on colour 0 would zero the residual at the
 * coarse points, and the coarse level would correct nothing. */
static void smooth_level(const slab *s, const cg_level *level)
{
    for (size_t step = 1; step < (size_t)2 * CG_COLOURS; step++) {
        const size_t colour = step < CG_COLOURS ? CG_COLOURS - step : step - CG_COLOURS;
        cg_relax(s->machine, get_grid(level, 1),
                 &(cg_arguments){.level = *level, .colour = colour});
        state.flops += 2.0 * CG_WIDTH * (double)count_points(level) / CG_COLOURS;
    }
}

/* Computes Z from R with one V-cycle. */
static void apply_preconditioner(const slab *s)
{
    for (size_t l = 0; l < LEVEL_COUNT; l++) {
        const cg_level *level = &s->levels[l];
        s->machine->clear(level->out, get_vector_bytes(level));
        smooth_level(s, level);
        if (l + 1 < LEVEL_COUNT) {
            cg_restrict(s->machine, get_grid(level, 1),
                        &(cg_arguments){.level = *level, .colour = 0, .coarse = level[1].in});
            state.flops += 2.0 * CG_WIDTH * (double)count_points(level + 1);
        }
    }
    for (size_t l = LEVEL_COUNT - 1; l-- > 0;) {
        const cg_level *level = &s->levels[l];
        cg_prolong(s->machine, get_grid(level, 1),
                   &(cg_arguments){.level = *level, .colour = 0, .coarse = level[1].out});
        smooth_level(s, level);
    }
}

/* Computes AP from P, after exchanging the ghost planes. */
static void apply_operator(void)
{
    const slab *gpu = &state.slabs[0], *host = &state.slabs[1];
    if (host < state.slabs_end) {
        double *ghosts = get_interior(gpu, P) + count_points(gpu->levels);
        gpu->machine->copy(ghosts, get_interior(host, P), state.plane_size * sizeof(double));
        gpu->machine->copy(host->vectors[P], ghosts - state.plane_size,
                           state.plane_size * sizeof(double));
        gpu->machine->wait();
    }
    FOR_EACH_SLAB(s)
    {
        cg_arguments arguments = {.level = s->levels[0]};
        arguments.level.in = s->vectors[P];
        arguments.level.out = s->vectors[AP];
        cg_multiply(s->machine, get_grid(s->levels, CG_COLOURS), &arguments);
        state.flops += 2.0 * CG_WIDTH * (double)count_points(s->levels);
    }
}

static void combine_vectors(vector y, double y_scale, vector x, double x_scale)
{
    FOR_EACH_SLAB(s)
    {
        cg_mix(s->machine, KW_GRID_1D(count_points(s->levels)),
               &(cg_axpby_arguments){.y = get_interior(s, y),
                                     .x = get_interior(s, x),
                                     .y_scale = y_scale,
                                     .x_scale = x_scale});
        state.flops += 2 * (double)count_points(s->levels);
    }
}

static double compute_dot_product(vector u, vector v)
{
    double sum = 0;
    FOR_EACH_SLAB(s)
    {
        sum += s->machine->libraries->dot((int)count_points(s->levels), get_interior(s, u),
                                          get_interior(s, v));
        state.flops += 2 * (double)count_points(s->levels);
    }
    return sum;
}

static void solve_system(void)
{
    FOR_EACH_SLAB(s)
    {
        s->machine->clear(s->vectors[X], get_vector_bytes(s->levels));
        s->machine->copy(s->vectors[R], s->vectors[B], get_vector_bytes(s->levels));
    }
    const double target_residual_squared = TOLERANCE * TOLERANCE * compute_dot_product(B, B);
    double old_rz = INFINITY;
    for (int i = 0; i < MAX_ITERATIONS && compute_dot_product(R, R) > target_residual_squared;
         i++) {
        FOR_EACH_SLAB(s)
        {
            apply_preconditioner(s);
        }
        const double rz = compute_dot_product(R, Z);
        combine_vectors(P, rz / old_rz, Z, 1);
        apply_operator();
        const double step = rz / compute_dot_product(P, AP);
        combine_vectors(X, 1, P, step);
        combine_vectors(R, 1, AP, -step);
        old_rz = rz;
    }
}

static void run_cg(kw_job *job)
{
    for (const upload *u = state.uploads; u < state.uploads_end; u++)
        job->device->copy(u->on_device, u->on_host, u->bytes);
    state.flops = 0;
    solve_system();
    job->gflop = state.flops / KW_GIGA;
    for (const slab *s = state.slabs; state.x && s < state.slabs_end; s++)
        s->machine->copy(state.x + s->levels[0].first_plane * state.plane_size, get_interior(s, X),
                         count_points(s->levels) * sizeof(double));
}

/* The true residual, from the operator's definition and not from the stored matrix. */
static double verify_cg(const kw_job *job, const void *output)
{
    const size_t edge = job->size;
    const double *solution = output;
    double residual_squared = 0, b_squared = 0;
#pragma omp parallel for reduction(+ : residual_squared, b_squared)
    for (size_t i = 0; i < edge * state.plane_size; i++) {
        const size_t x = i % edge, y = i / edge % edge, z = i / state.plane_size;
        double residual = kw_draw_uniform(2, i);
        b_squared += residual * residual;
        for (size_t k = 0; k < CG_WIDTH; k++) {
            const size_t u = x + k % 3 - 1, v = y + k / 3 % 3 - 1, w = z + k / 9 - 1;
            const double other =
                u < edge && v < edge && w < edge ? solution[(w * edge + v) * edge + u] : 0;
            residual -= cg_compute_coupling(x, y, z, k) * (solution[i] - other);
        }
        residual_squared += residual * residual;
    }
    return sqrt(residual_squared / b_squared) / (1.01 * TOLERANCE);
}

const kw_benchmark kw_bench_cg = {.prepare = prepare_cg, .run = run_cg, .verify = verify_cg};
