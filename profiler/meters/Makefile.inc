# Meters other than NVML: RAPL, hwmon, Jetson rails and commands.
noinst_LIBRARIES += profiler/meters/libmeters.a
profiler_meters_libmeters_a_SOURCES = \
	profiler/meters/command.c \
	profiler/meters/hwmon.c \
	profiler/meters/jetson.c \
	profiler/meters/line_grouper.c profiler/meters/line_grouper.h \
	profiler/meters/meter.h \
	profiler/meters/meters.c profiler/meters/meters.h \
	profiler/meters/power_line.c profiler/meters/power_line.h \
	profiler/meters/rapl.c \
	profiler/meters/readers.c profiler/meters/readers.h \
	profiler/meters/readings.c profiler/meters/readings.h \
	profiler/meters/sysfs.c profiler/meters/sysfs.h
