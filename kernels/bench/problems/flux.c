/* The net outflow of a gas from each cell of a periodic triangle mesh, in double precision. The
 * mesh is a jittered lattice, split along random diagonals, with shuffled cell indices. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/flux.h"

constexpr double JITTER = 0.2;
constexpr int SHUFFLE_BLOCK_SIZE = 512;
constexpr int FLOPS_PER_CELL = 225;
constexpr double TOLERANCE = 1e-11;

static flux_arguments on_device, on_host;
static size_t edge, cell_count;

/* `x` and `y` wrap around, and may be up to one period outside the mesh. */
static size_t get_site_index(ptrdiff_t x, ptrdiff_t y)
{
    return ((size_t)y + edge) % edge * edge + ((size_t)x + edge) % edge;
}

static bool has_falling_diagonal(size_t square)
{
    return kw_draw_bits(1, square) % 2;
}

static uint32_t *shuffle_cell_indices(void)
{
    uint32_t *cell_indices = KW_NEW(&kw_host, uint32_t, cell_count);
    for (size_t i = 0; i < cell_count; i++) {
        const size_t other = i - kw_draw_bits(2, i) % (i % SHUFFLE_BLOCK_SIZE + 1);
        cell_indices[i] = cell_indices[other];
        cell_indices[other] = (uint32_t)i;
    }
    return cell_indices;
}

/* Each square has a lower triangle, with its bottom side, and an upper one. */
static flux_face make_face(size_t square, bool is_upper, size_t side, const uint32_t *cell_indices)
{
    static const int corners[2][2][3][2] = {{{{0, 0}, {1, 0}, {1, 1}}, {{1, 1}, {0, 1}, {0, 0}}},
                                            {{{0, 0}, {1, 0}, {0, 1}}, {{1, 1}, {0, 1}, {1, 0}}}};
    const int *from = corners[has_falling_diagonal(square)][is_upper][side],
              *to = corners[has_falling_diagonal(square)][is_upper][(side + 1) % 3];
    const ptrdiff_t x = (ptrdiff_t)(square % edge), y = (ptrdiff_t)(square / edge);
    double direction[2];
    for (size_t axis = 0; axis < 2; axis++)
        direction[axis] =
            to[axis] - from[axis] +
            JITTER * (kw_draw_uniform(3 + axis, get_site_index(x + to[0], y + to[1])) -
                      kw_draw_uniform(3 + axis, get_site_index(x + from[0], y + from[1])));
    const int right = from[0] + to[0] - 1, up = from[1] + to[1] - 1;
    const size_t adjacent = get_site_index(x + right, y + up);
    const bool is_adjacent_upper = up      ? up < 0
                                   : right ? (right > 0) != has_falling_diagonal(adjacent)
                                           : !is_upper;
    return (flux_face){.x = direction[1],
                       .y = -direction[0],
                       .neighbour = cell_indices[2 * adjacent + is_adjacent_upper]};
}

static void prepare_flux(kw_job *job)
{
    edge = job->size;
    cell_count = 2 * edge * edge;
    flux_face *faces = KW_NEW(&kw_host, flux_face, 3 * cell_count);
    flux_state *states = KW_NEW(&kw_host, flux_state, cell_count);
    const uint32_t *cell_indices = shuffle_cell_indices();
#pragma omp parallel for
    for (size_t i = 0; i < cell_count; i++) {
        for (size_t side = 0; side < 3; side++)
            faces[3 * (size_t)cell_indices[i] + side] = make_face(i / 2, i % 2, side, cell_indices);
        states[i] = (flux_state){.mass = 1 + 0.2 * kw_draw_uniform(5, i),
                                 .momentum_x = 0.5 * kw_draw_uniform(6, i),
                                 .momentum_y = 0.5 * kw_draw_uniform(7, i),
                                 .energy = 2.5 + 0.5 * kw_draw_uniform(8, i)};
    }
    on_host = (flux_arguments){
        .states = states, .faces = faces, .outflows = KW_NEW(&kw_host, flux_state, cell_count)};
    on_device = (flux_arguments){
        .states = kw_upload_data(job->device, states, cell_count * sizeof *states),
        .faces = kw_upload_data(job->device, faces, 3 * cell_count * sizeof *faces),
        .outflows = kw_allocate_output(job, cell_count * sizeof(flux_state))};
    job->gflop = FLOPS_PER_CELL * (double)cell_count / KW_GIGA;
}

static void run_flux(kw_job *job)
{
    flux(job->device, KW_GRID_1D(cell_count), &on_device);
}

static flux_state add_scaled_state(flux_state u, double scale, flux_state v)
{
    return (flux_state){.mass = u.mass + scale * v.mass,
                        .momentum_x = u.momentum_x + scale * v.momentum_x,
                        .momentum_y = u.momentum_y + scale * v.momentum_y,
                        .energy = u.energy + scale * v.energy};
}

static double compute_l1_norm(flux_state s)
{
    return fabs(s.mass) + fabs(s.momentum_x) + fabs(s.momentum_y) + fabs(s.energy);
}

/* The outflows must sum to zero, and each must match the host's result. */
static double verify_flux(const kw_job *, const void *output)
{
    const flux_state *outflows = output;
    flux(&kw_host, KW_GRID_1D(cell_count), &on_host);
    double max_error = 0;
    flux_state total = {};
    for (size_t i = 0; i < cell_count; i++) {
        max_error = kw_fold_error(
            max_error, compute_l1_norm(add_scaled_state(outflows[i], -1, on_host.outflows[i])));
        total = add_scaled_state(total, 1, outflows[i]);
    }
    return kw_fold_error(max_error, compute_l1_norm(total) / sqrt((double)cell_count)) / TOLERANCE;
}

const kw_benchmark kw_bench_flux = {
    .prepare = prepare_flux, .run = run_flux, .verify = verify_flux};
