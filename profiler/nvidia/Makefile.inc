# NVIDIA's libraries, opened at run time. Only helpers link this library.
if HAVE_CUDA
noinst_LIBRARIES += profiler/nvidia/libnvidia.a
endif
profiler_nvidia_libnvidia_a_CFLAGS = $(HELPER_CFLAGS)
profiler_nvidia_libnvidia_a_SHORTNAME = lib
profiler_nvidia_libnvidia_a_SOURCES = \
	profiler/nvidia/cupti_clock.c profiler/nvidia/cupti_clock.h \
	profiler/nvidia/cupti_params.h \
	profiler/nvidia/device.c profiler/nvidia/device.h \
	profiler/nvidia/libraries.c profiler/nvidia/libraries.h \
	profiler/nvidia/metric_set.c profiler/nvidia/metric_set.h \
	profiler/nvidia/tracing_support.c profiler/nvidia/tracing_support.h

if HAVE_CUDA
helper_PROGRAMS += libexec/kernwatt/kernwatt-clock-keeper
endif
libexec_kernwatt_kernwatt_clock_keeper_SOURCES = profiler/nvidia/clock_guard.c
libexec_kernwatt_kernwatt_clock_keeper_SHORTNAME = guard
libexec_kernwatt_kernwatt_clock_keeper_CFLAGS = $(HELPER_CFLAGS)
libexec_kernwatt_kernwatt_clock_keeper_LDADD = $(HELPER_LAYERS) -ldl
