# The capture format, its writer and its reader.
noinst_LIBRARIES += profiler/capture/libcapture.a
profiler_capture_libcapture_a_SOURCES = \
	profiler/capture/capture.h \
	profiler/capture/directory.c profiler/capture/directory.h \
	profiler/capture/energy_check.c profiler/capture/energy_check.h \
	profiler/capture/energy_counter.c profiler/capture/energy_counter.h \
	profiler/capture/file.c profiler/capture/file.h \
	profiler/capture/format.h \
	profiler/capture/job_rank.c profiler/capture/job_rank.h \
	profiler/capture/plausible_power.h \
	profiler/capture/read_bursts.c profiler/capture/read_bursts.h \
	profiler/capture/read_labels.c profiler/capture/read_labels.h \
	profiler/capture/read_launches.c profiler/capture/read_launches.h \
	profiler/capture/read_ranges.c profiler/capture/read_ranges.h \
	profiler/capture/reader.c \
	profiler/capture/reader_state.c profiler/capture/reader_state.h \
	profiler/capture/redact.c profiler/capture/redact.h \
	profiler/capture/signals.h \
	profiler/capture/window_file.h \
	profiler/capture/writer.c profiler/capture/writer.h

# The writer again for the helpers, without sanitizers.
noinst_LIBRARIES += profiler/capture/libcapture_helper.a
profiler_capture_libcapture_helper_a_SOURCES = profiler/capture/writer.c
profiler_capture_libcapture_helper_a_CFLAGS = $(HELPER_CFLAGS)
profiler_capture_libcapture_helper_a_SHORTNAME = helper
