# Importers of power logs, and their attachment to runs.
noinst_LIBRARIES += import/power_logs/libpower_logs.a
import_power_logs_libpower_logs_a_SOURCES = \
	import/power_logs/align.c import/power_logs/align.h \
	import/power_logs/attach.c import/power_logs/attach.h \
	import/power_logs/attach_label.c import/power_logs/attach_label.h \
	import/power_logs/column_names.c import/power_logs/column_names.h \
	import/power_logs/coverage.c import/power_logs/coverage.h \
	import/power_logs/dcgm_activities.c import/power_logs/dcgm_activities.h \
	import/power_logs/dcgm_fields.c import/power_logs/dcgm_fields.h \
	import/power_logs/dcgmi.c \
	import/power_logs/interleaving.c import/power_logs/interleaving.h \
	import/power_logs/log.c import/power_logs/log.h \
	import/power_logs/log_store.c \
	import/power_logs/log_times.c import/power_logs/log_times.h \
	import/power_logs/nvidia_smi.c \
	import/power_logs/perf.c \
	import/power_logs/pmt.c \
	import/power_logs/ptdaemon.c \
	import/power_logs/readings.c import/power_logs/readings.h \
	import/power_logs/run_timing.c import/power_logs/run_timing.h \
	import/power_logs/tegrastats.c \
	import/power_logs/watts_columns.c import/power_logs/watts_columns.h \
	import/power_logs/watts_csv.c \
	import/power_logs/watts_header.c import/power_logs/watts_header.h \
	import/power_logs/wattsup.c
