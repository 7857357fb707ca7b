# Training, validation, export and SQL scripts. Nothing under app/ parses options or prints.
noinst_LIBRARIES += app/libapp.a
app_libapp_a_SOURCES = \
	app/apportion.c app/apportion.h \
	app/energy_cost.c app/energy_cost.h \
	app/host_power.c app/host_power.h \
	app/log_training.c app/log_training.h \
	app/meter_blocks.c app/meter_blocks.h \
	app/model_check.c app/model_check.h \
	app/range_energies.c app/range_energies.h \
	app/range_queries.c app/range_queries.h \
	app/run_queries.c app/run_queries.h \
	app/sql_script.c app/sql_script.h \
	app/thermal_series.c app/thermal_series.h \
	app/thermal_training.c app/thermal_training.h \
	app/training.c app/training.h \
	app/validation.c app/validation.h \
	app/workload_export.c app/workload_export.h
app/apportion.$(OBJEXT): app/reclaim_shared.sql
EXTRA_DIST += app/reclaim_shared.sql
