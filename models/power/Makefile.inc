# Model files and prediction. libkernwatt contains these files, so they must not use GSL.
noinst_LIBRARIES += models/power/libpower.a
POWER_FILES = \
	models/power/advice.c models/power/advice.h \
	models/power/anchor.c models/power/anchor.h \
	models/power/bundled.c models/power/bundled.h \
	models/power/clock_residuals.c models/power/clock_residuals.h \
	models/power/counter_moments.c models/power/counter_moments.h \
	models/power/counter_traits.c models/power/counter_traits.h \
	models/power/devices.h \
	models/power/model.h \
	models/power/model_file.c models/power/model_file.h \
	models/power/model_input.c models/power/model_input.h \
	models/power/predict.c models/power/predict.h \
	models/power/rates.c models/power/rates.h \
	models/power/reduction.c models/power/reduction.h \
	models/power/terms.c models/power/terms.h \
	models/power/timing.c models/power/timing.h \
	models/power/transfer.c models/power/transfer.h
models_power_libpower_a_SOURCES = \
	$(POWER_FILES) \
	models/power/nearest_model.c models/power/nearest_model.h

dist_model_DATA = models/bundled/h100.json models/bundled/h200.json
models/power/bundled.$(OBJEXT) models/power/library-bundled.$(OBJEXT): models/power/bundled.bin
models/power/bundled.bin: $(dist_model_DATA)
	$(AM_V_GEN)$(MKDIR_P) models/power && for model in $(dist_model_DATA); do \
	    printf '%s\0' "$$(basename $$model .json)" "$$(cat $(srcdir)/$$model)"; done >$@
CLEANFILES += models/power/bundled.bin
