# Runs a command over a grid of parameters.
noinst_LIBRARIES += app/sweep/libsweep.a
app_sweep_libsweep_a_SOURCES = \
	app/sweep/child_process.c app/sweep/child_process.h \
	app/sweep/gpu_settings.c app/sweep/gpu_settings.h \
	app/sweep/grid.c app/sweep/grid.h \
	app/sweep/sweep.c app/sweep/sweep.h \
	app/sweep/sweep_config.h \
	app/sweep/trial.c app/sweep/trial.h \
	app/sweep/trial_files.c app/sweep/trial_files.h
