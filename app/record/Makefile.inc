# Records a program and stores the run.
noinst_LIBRARIES += app/record/librecord.a
app_record_librecord_a_SOURCES = \
	app/record/calibration.c app/record/calibration.h \
	app/record/calibration_pass.c app/record/calibration_pass.h \
	app/record/capture_recovery.c app/record/capture_recovery.h \
	app/record/clock_sweep.c app/record/clock_sweep.h \
	app/record/empty_database.c app/record/empty_database.h \
	app/record/excerpt_run.c app/record/excerpt_run.h \
	app/record/gpu_probe.c app/record/gpu_probe.h \
	app/record/meter_selection.c app/record/meter_selection.h \
	app/record/modelled_devices.c app/record/modelled_devices.h \
	app/record/record_run.c app/record/record_run.h \
	app/record/run_energies.c app/record/run_energies.h \
	app/record/run_notes.c app/record/run_notes.h \
	app/record/thermal_calibration.c app/record/thermal_calibration.h \
	app/record/tracing_check.c app/record/tracing_check.h
