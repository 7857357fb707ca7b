/* The kernels of the matrix-multiplication study: out = a b, in fp32, on row-major square matrices
 * of `repeat` rows. `repeat` is a multiple of every tile. */
#include "kernels/calibration/device_common.cuh"

#define SIDE 16 /* a block's threads, as a square */
static_assert(SIDE * SIDE == KW_BLOCK);

KERNEL(matmul_naive)
{
    const uint32_t n = args.repeat, tiles = n / SIDE;
    const uint32_t row = blockIdx.x / tiles * SIDE + threadIdx.x / SIDE,
                   column = blockIdx.x % tiles * SIDE + threadIdx.x % SIDE;
    const float *a = static_cast<float *>(args.a), *b = static_cast<float *>(args.b);
    float sum = 0;
    for (uint32_t k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    static_cast<float *>(args.out)[row * n + column] = sum;
}

/* A block makes a tile of ROWS x COLUMNS, from slices of a and b that it stages in shared memory.
 */
template <uint32_t ROWS, uint32_t COLUMNS> __device__ void multiply_tile(const kw_arguments &args)
{
    __shared__ float tile_a[ROWS][SIDE + 1], tile_b[SIDE][COLUMNS];
    const uint32_t n = args.repeat, y = threadIdx.x / SIDE, x = threadIdx.x % SIDE;
    const uint32_t top = blockIdx.x / (n / COLUMNS) * ROWS,
                   left = blockIdx.x % (n / COLUMNS) * COLUMNS;
    const float *a = static_cast<float *>(args.a), *b = static_cast<float *>(args.b);
    float sum[ROWS / SIDE][COLUMNS / SIDE] = {};
    for (uint32_t first = 0; first < n; first += SIDE) {
        for (uint32_t i = 0; i < ROWS; i += SIDE)
            tile_a[i + y][x] = a[(top + i + y) * n + first + x];
        for (uint32_t j = 0; j < COLUMNS; j += SIDE)
            tile_b[y][j + x] = b[(first + y) * n + left + j + x];
        __syncthreads();
#pragma unroll
        for (uint32_t k = 0; k < SIDE; k++)
            for (uint32_t i = 0; i < ROWS / SIDE; i++)
                for (uint32_t j = 0; j < COLUMNS / SIDE; j++)
                    sum[i][j] += tile_a[i * SIDE + y][k] * tile_b[k][j * SIDE + x];
        __syncthreads();
    }
    for (uint32_t i = 0; i < ROWS / SIDE; i++)
        for (uint32_t j = 0; j < COLUMNS / SIDE; j++)
            static_cast<float *>(args.out)[(top + i * SIDE + y) * n + left + j * SIDE + x] =
                sum[i][j];
}

#define TILED(rows, columns)                                                                       \
    KERNEL(matmul_##rows##x##columns)                                                              \
    {                                                                                              \
        multiply_tile<rows, columns>(args);                                                        \
    }

TILED(16, 16)
TILED(32, 32)
TILED(64, 64)
TILED(128, 32)
TILED(128, 128)

/* Each thread recomputes one random element of the product, and traps if it differs. */
KERNEL(matmul_check)
{
    const uint32_t n = args.repeat, row = hash_u32(get_thread_index()) % n,
                   column = hash_u32(~get_thread_index()) % n;
    const float *a = static_cast<float *>(args.a), *b = static_cast<float *>(args.b);
    double sum = 0, magnitude = 0;
    for (uint32_t k = 0; k < n; k++) {
        sum += double(a[row * n + k]) * b[k * n + column];
        magnitude += fabs(double(a[row * n + k]) * b[k * n + column]);
    }
    if (!(fabs(static_cast<float *>(args.out)[row * n + column] - sum) < 1e-5 * magnitude))
        __trap();
}
