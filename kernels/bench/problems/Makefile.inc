# The benchmark problems. The headers hold the kernels, which the host and the GPU both compile.
BENCH_KERNELS = \
	kernels/bench/problems/bfs.h \
	kernels/bench/problems/cg.h \
	kernels/bench/problems/flame.h \
	kernels/bench/problems/flux.h \
	kernels/bench/problems/hash.h \
	kernels/bench/problems/kmeans.h \
	kernels/bench/problems/launch.h \
	kernels/bench/problems/lu.h \
	kernels/bench/problems/md.h \
	kernels/bench/problems/memory.h \
	kernels/bench/problems/monte_carlo.h \
	kernels/bench/problems/multigrid.h \
	kernels/bench/problems/paths.h \
	kernels/bench/problems/peak.h \
	kernels/bench/problems/stencil.h \
	kernels/bench/problems/triad.h
BENCH_PROBLEMS = \
	kernels/bench/problems/bfs.c \
	kernels/bench/problems/cg.c \
	kernels/bench/problems/copies.c \
	kernels/bench/problems/fft.c \
	kernels/bench/problems/flame.c \
	kernels/bench/problems/flux.c \
	kernels/bench/problems/gemm.c \
	kernels/bench/problems/hash.c \
	kernels/bench/problems/kmeans.c \
	kernels/bench/problems/launch.c \
	kernels/bench/problems/lu.c \
	kernels/bench/problems/md.c \
	kernels/bench/problems/memory.c \
	kernels/bench/problems/monte_carlo.c \
	kernels/bench/problems/multigrid.c \
	kernels/bench/problems/paths.c \
	kernels/bench/problems/peak.c \
	kernels/bench/problems/primitives.c \
	kernels/bench/problems/spmv.c \
	kernels/bench/problems/stencil.c \
	kernels/bench/problems/triad.c
