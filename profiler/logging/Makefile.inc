# Buffering and aggregation of records. These files run inside the user's process.
noinst_LIBRARIES += profiler/logging/liblogging.a
profiler_logging_liblogging_a_CFLAGS = $(HELPER_CFLAGS)
profiler_logging_liblogging_a_SHORTNAME = lib
profiler_logging_liblogging_a_SOURCES = \
	profiler/logging/burst_control.c profiler/logging/burst_control.h \
	profiler/logging/burst_schedule.c profiler/logging/burst_schedule.h \
	profiler/logging/change_detector.c profiler/logging/change_detector.h \
	profiler/logging/detail_schedule.c profiler/logging/detail_schedule.h \
	profiler/logging/launch_log.c profiler/logging/launch_log.h \
	profiler/logging/open_range.c profiler/logging/open_range.h \
	profiler/logging/range_log.c profiler/logging/range_log.h \
	profiler/logging/replay_plan.c profiler/logging/replay_plan.h \
	profiler/logging/sample_log.c profiler/logging/sample_log.h \
	profiler/logging/shape_log.c profiler/logging/shape_log.h \
	profiler/logging/tracing_state.c profiler/logging/tracing_state.h
