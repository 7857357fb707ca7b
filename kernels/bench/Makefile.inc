# The benchmark suite. kernwatt links only its table, and the two helpers share libbench.a. FFTW is
# under the GPL, so only the host helper links it, and only the GPU helper links NVIDIA's libraries.
include kernels/bench/problems/Makefile.inc

noinst_LIBRARIES += kernels/bench/libsuite.a
kernels_bench_libsuite_a_SOURCES = kernels/bench/suite.c kernels/bench/suite.def kernels/bench/suite.h

# The host's speed is a benchmark result, so its loops are vectorised regardless of CFLAGS.
BENCH_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) $(OPENBLAS_CFLAGS) -ffp-contract=fast \
	-fno-math-errno -fno-trapping-math -ftree-vectorize -fvect-cost-model=dynamic -fpeel-loops
BENCH_LIBS = kernels/bench/libbench.a common/libcommon_helper.a $(OPENBLAS_LIBS) $(GLIB_LIBS) -lm
BENCH_HOST_LIBS = $(BENCH_LIBS) -lfftw3_omp $(FFTW_LIBS)

if HAVE_BENCH
noinst_LIBRARIES += kernels/bench/libbench.a
endif
kernels_bench_libbench_a_SHORTNAME = bench
kernels_bench_libbench_a_CFLAGS = $(BENCH_CFLAGS)
kernels_bench_libbench_a_SOURCES = kernels/bench/benchmark.c kernels/bench/benchmark.h kernels/bench/harness.c \
	kernels/bench/harness.h kernels/bench/host.c kernels/bench/host_libraries.c \
	kernels/bench/kernel.h kernels/bench/machine.h kernels/bench/suite.c \
	$(BENCH_KERNELS) $(BENCH_PROBLEMS)

if HAVE_BENCH_HOST
helper_PROGRAMS += libexec/kernwatt/kernwatt-bench-host
endif
libexec_kernwatt_kernwatt_bench_host_SOURCES = kernels/bench/host_only.c kernels/bench/main.c
libexec_kernwatt_kernwatt_bench_host_SHORTNAME = host
libexec_kernwatt_kernwatt_bench_host_CFLAGS = $(BENCH_CFLAGS) $(FFTW_CFLAGS)
libexec_kernwatt_kernwatt_bench_host_LDADD = $(BENCH_HOST_LIBS)

if HAVE_BENCH_GPU
helper_PROGRAMS += libexec/kernwatt/kernwatt-bench-gpu
endif
libexec_kernwatt_kernwatt_bench_gpu_SOURCES = kernels/bench/gpu.c kernels/bench/gpu.h \
	kernels/bench/gpu_libraries.c kernels/bench/main.c kernels/module.h
libexec_kernwatt_kernwatt_bench_gpu_SHORTNAME = gpu
libexec_kernwatt_kernwatt_bench_gpu_CFLAGS = $(BENCH_CFLAGS) $(CUDA_CFLAGS) -I$(srcdir)/profiler/compat
libexec_kernwatt_kernwatt_bench_gpu_LDFLAGS = $(CUDA_LDFLAGS)
libexec_kernwatt_kernwatt_bench_gpu_LDADD = kernels/bench/gpu_cub.o $(BENCH_LIBS) $(HELPER_LAYERS) \
	-lcudart -lcublas -lcufft -lcusolver -lcusparse -lstdc++ -ldl
libexec_kernwatt_kernwatt_bench_gpu_DEPENDENCIES = kernels/bench/gpu_cub.o \
	kernels/bench/libbench.a $(HELPER_LAYERS)

BENCH_NVCC = $(MKDIR_P) kernels/bench && $(DEVICE_COMPILE)
kernels/bench/gpu-gpu.$(OBJEXT): kernels/bench/device.fatbin
kernels/bench/device.fatbin: kernels/bench/device.cu kernels/bench/kernel.h kernels/bench/suite.h \
		$(BENCH_KERNELS)
	$(AM_V_GEN)$(BENCH_NVCC) --fatbin -o $@ $(srcdir)/kernels/bench/device.cu
kernels/bench/gpu_cub.o: kernels/bench/gpu_cub.cu kernels/bench/gpu.h
	$(AM_V_GEN)$(BENCH_NVCC) -Xcompiler -fPIC -c -o $@ $(srcdir)/kernels/bench/gpu_cub.cu

CLEANFILES += kernels/bench/device.fatbin kernels/bench/gpu_cub.o
EXTRA_DIST += kernels/bench/device.cu kernels/bench/gpu_cub.cu
