# The sampler: a process with a thread for each GPU and probe.
if HAVE_CUDA
helper_PROGRAMS += libexec/kernwatt/kernwatt-sampler
endif
libexec_kernwatt_kernwatt_sampler_SOURCES = \
	profiler/nvidia/sampler/bursts.c profiler/nvidia/sampler/bursts.h \
	profiler/nvidia/sampler/pm_session.c profiler/nvidia/sampler/pm_session.h \
	profiler/nvidia/sampler/probe.h \
	profiler/nvidia/sampler/probe_coarse.c \
	profiler/nvidia/sampler/probe_counters.c \
	profiler/nvidia/sampler/probe_meter.c \
	profiler/nvidia/sampler/probe_power.c \
	profiler/nvidia/sampler/probe_replay.c \
	profiler/nvidia/sampler/probe_sharing.c \
	profiler/nvidia/sampler/probe_state.c \
	profiler/nvidia/sampler/probe_tracing.c profiler/nvidia/sampler/probe_tracing.h \
	profiler/nvidia/sampler/sampler.c
libexec_kernwatt_kernwatt_sampler_SHORTNAME = sampler
libexec_kernwatt_kernwatt_sampler_CFLAGS = $(HELPER_CFLAGS)
libexec_kernwatt_kernwatt_sampler_LDFLAGS = $(CUDA_LDFLAGS)
libexec_kernwatt_kernwatt_sampler_LDADD = $(HELPER_LAYERS) -ldl -lm
