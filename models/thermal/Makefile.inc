# Power from temperatures. libkernwatt contains these files, so they must not use GSL.
noinst_LIBRARIES += models/thermal/libthermal.a
THERMAL_FILES = \
	models/thermal/features.c models/thermal/features.h \
	models/thermal/filter.c models/thermal/filter.h \
	models/thermal/fusion.c models/thermal/fusion.h \
	models/thermal/kalman.c models/thermal/kalman.h \
	models/thermal/online.c models/thermal/online.h \
	models/thermal/period.c models/thermal/period.h \
	models/thermal/thermal_file.c models/thermal/thermal_file.h
models_thermal_libthermal_a_SOURCES = $(THERMAL_FILES)
