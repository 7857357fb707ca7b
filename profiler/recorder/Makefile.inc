# Runs a program under the tracer and the sampler.
noinst_LIBRARIES += profiler/recorder/librecorder.a
profiler_recorder_librecorder_a_SOURCES = \
	profiler/recorder/clock_lock.c profiler/recorder/clock_lock.h \
	profiler/recorder/excerpt.c profiler/recorder/excerpt.h \
	profiler/recorder/gpu_locks.c profiler/recorder/gpu_locks.h \
	profiler/recorder/recorder.c profiler/recorder/recorder.h \
	profiler/recorder/recording.h \
	profiler/recorder/run_records.c profiler/recorder/run_records.h \
	profiler/recorder/sampler_process.c profiler/recorder/sampler_process.h \
	profiler/recorder/thermal_state.c profiler/recorder/thermal_state.h
