# Errors, logging, clocks and files.
noinst_LIBRARIES += common/libcommon.a
COMMON_FILES = \
	common/atomic_file.c common/atomic_file.h \
	common/base.h \
	common/clock.c common/clock.h \
	common/clock_range.h \
	common/counter_source.c common/counter_source.h \
	common/embed.h \
	common/error.c common/error.h \
	common/kernel_name.c common/kernel_name.h \
	common/log.c common/log.h \
	common/paths.c common/paths.h \
	common/process_tree.c common/process_tree.h \
	common/temp_directory.h
common_libcommon_a_SOURCES = $(COMMON_FILES)

# The same for the helpers, without sanitizers. They use only the files that need no GLib.
noinst_LIBRARIES += common/libcommon_helper.a
common_libcommon_helper_a_SOURCES = $(COMMON_FILES)
common_libcommon_helper_a_CFLAGS = $(HELPER_CFLAGS) $(DEPS_CFLAGS)
common_libcommon_helper_a_SHORTNAME = helper
