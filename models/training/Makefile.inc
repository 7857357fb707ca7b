# Fitting and cross-validation of models.
noinst_LIBRARIES += models/training/libtraining.a
models_training_libtraining_a_SOURCES = \
	models/training/accuracy.c models/training/accuracy.h \
	models/training/cross_validation.c models/training/cross_validation.h \
	models/training/data_variation.c models/training/data_variation.h \
	models/training/fit.c models/training/fit.h \
	models/training/fit_clock_residuals.c models/training/fit_clock_residuals.h \
	models/training/fit_sweep.c models/training/fit_sweep.h \
	models/training/fit_thermal.c models/training/fit_thermal.h \
	models/training/fit_timing.c models/training/fit_timing.h \
	models/training/interval_scales.c models/training/interval_scales.h \
	models/training/model_selection.c models/training/model_selection.h \
	models/training/outliers.c models/training/outliers.h \
	models/training/prepared_rows.c models/training/prepared_rows.h \
	models/training/regression.c models/training/regression.h \
	models/training/sweep_clocks.c models/training/sweep_clocks.h \
	models/training/training_rows.c models/training/training_rows.h \
	models/training/voltage_priors.c models/training/voltage_priors.h
