# The tracer. It runs inside the user's process, so it links only the C library.
if HAVE_CUDA
helper_PROGRAMS += libexec/kernwatt/kernwatt-tracer.so
endif
libexec_kernwatt_kernwatt_tracer_so_SOURCES = \
	profiler/nvidia/pytorch/call_site.c profiler/nvidia/pytorch/call_site.h \
	profiler/nvidia/pytorch/label_log.c profiler/nvidia/pytorch/label_log.h \
	profiler/nvidia/pytorch/labeller.c profiler/nvidia/pytorch/labeller.h \
	profiler/nvidia/pytorch/operator_stack.c profiler/nvidia/pytorch/operator_stack.h \
	profiler/nvidia/pytorch/python_api.c profiler/nvidia/pytorch/python_api.h \
	profiler/nvidia/pytorch/torch_api.c profiler/nvidia/pytorch/torch_api.h \
	profiler/nvidia/tracer/activity_records.c profiler/nvidia/tracer/activity_records.h \
	profiler/nvidia/tracer/burst_tracing.c profiler/nvidia/tracer/burst_tracing.h \
	profiler/nvidia/tracer/cupti_detach.c profiler/nvidia/tracer/cupti_detach.h \
	profiler/nvidia/tracer/in_process.c \
	profiler/nvidia/tracer/launch_call.c profiler/nvidia/tracer/launch_call.h \
	profiler/nvidia/tracer/nvtx.c \
	profiler/nvidia/tracer/range_session.c profiler/nvidia/tracer/range_session.h \
	profiler/nvidia/tracer/replayer.c profiler/nvidia/tracer/replayer.h \
	profiler/nvidia/tracer/tracer.c profiler/nvidia/tracer/tracer.h
libexec_kernwatt_kernwatt_tracer_so_SHORTNAME = tracer
libexec_kernwatt_kernwatt_tracer_so_CFLAGS = $(HELPER_CFLAGS)
libexec_kernwatt_kernwatt_tracer_so_LDFLAGS = -shared -Wl,-z,nodelete,--no-undefined $(CUDA_LDFLAGS)
libexec_kernwatt_kernwatt_tracer_so_LDADD = $(HELPER_LAYERS) -ldl
profiler/nvidia/pytorch/tracer-call_site.$(OBJEXT): profiler/nvidia/pytorch/call_sites.py
EXTRA_DIST += profiler/nvidia/pytorch/call_sites.py
