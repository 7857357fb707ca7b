# The calibration workloads and the matrix-multiplication study.
# These files need no CUDA, so a unit test links them too.
WORKLOAD_FILES = \
	kernels/calibration/arguments.h \
	kernels/calibration/matmul_study.c \
	kernels/calibration/sizing.c kernels/calibration/sizing.h \
	kernels/calibration/workload.h \
	kernels/calibration/workload_table.c

if HAVE_CUDA
helper_PROGRAMS += libexec/kernwatt/kernwatt-workloads
endif
libexec_kernwatt_kernwatt_workloads_SOURCES = \
	kernels/calibration/main.c \
	kernels/calibration/run.h \
	kernels/calibration/run_kernels.c \
	kernels/calibration/run_libraries.c \
	kernels/module.h \
	$(WORKLOAD_FILES)
libexec_kernwatt_kernwatt_workloads_SHORTNAME = workloads
libexec_kernwatt_kernwatt_workloads_CFLAGS = $(HELPER_CFLAGS)
libexec_kernwatt_kernwatt_workloads_LDFLAGS = $(CUDA_LDFLAGS)
libexec_kernwatt_kernwatt_workloads_LDADD = $(HELPER_LAYERS) -lcudart -lcublasLt -lcufft \
	-lcusparse -ldl -lm

CALIBRATION_KERNELS = \
	kernels/calibration/device.cu \
	kernels/calibration/device_common.cuh \
	kernels/calibration/fill.cu \
	kernels/calibration/matmul.cu \
	kernels/calibration/patterns.cu \
	kernels/calibration/units.cu
kernels/calibration/workloads-run_kernels.$(OBJEXT): kernels/calibration/device.fatbin
kernels/calibration/device.fatbin: $(CALIBRATION_KERNELS) kernels/calibration/arguments.h
	$(AM_V_GEN)$(MKDIR_P) kernels/calibration && \
	    $(DEVICE_COMPILE) --fatbin -o $@ $(srcdir)/kernels/calibration/device.cu

CLEANFILES += kernels/calibration/device.fatbin
EXTRA_DIST += $(CALIBRATION_KERNELS)
