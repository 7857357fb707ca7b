/* The parts that only the host helper links: FFTW, and the host as the device. */
#include "kernels/bench/machine.h"

#include <cblas.h>
#include <fftw3.h>

constexpr int PLANNING_TIMEOUT_S = 5;

const kw_machine *kw_open_device(void)
{
    if (!fftw_init_threads())
        kw_exit_with_error("FFTW cannot start its threads; lower OMP_NUM_THREADS");
    fftw_plan_with_nthreads(openblas_get_num_threads());
    fftw_set_timelimit(PLANNING_TIMEOUT_S);
    return &kw_host;
}

static void destroy_plan(void *plan)
{
    fftw_destroy_plan(plan);
}

void *kw_plan_fft(int rank, int edge, int batch, double *in, double *out)
{
    const int points = (int)pow(edge, rank);
    fftw_plan plan = fftw_plan_many_dft(rank, (int[]){edge, edge, edge}, batch, (fftw_complex *)in,
                                        nullptr, 1, points, (fftw_complex *)out, nullptr, 1, points,
                                        FFTW_FORWARD, FFTW_MEASURE);
    if (!plan)
        kw_exit_with_error("FFTW has no plan for this transform; pass another --size");
    return kw_defer_release(plan, destroy_plan);
}

void kw_run_fft(void *plan)
{
    fftw_execute(plan);
}
