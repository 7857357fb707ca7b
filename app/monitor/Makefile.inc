# Live power of each GPU, and job accounting.
noinst_LIBRARIES += app/monitor/libmonitor.a
app_monitor_libmonitor_a_SOURCES = \
	app/monitor/job.c app/monitor/job.h \
	app/monitor/job_log.c app/monitor/job_log.h \
	app/monitor/live_energy.c app/monitor/live_energy.h \
	app/monitor/monitor.c app/monitor/monitor.h \
	app/monitor/prometheus.c app/monitor/prometheus.h
