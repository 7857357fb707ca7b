# Attribution of sampled counts to kernel launches.
noinst_LIBRARIES += models/attribution/libattribution.a
models_attribution_libattribution_a_SOURCES = \
	models/attribution/aggregate_samples.c models/attribution/aggregate_samples.h \
	models/attribution/attribute.c models/attribution/attribute.h \
	models/attribution/class_rates.h \
	models/attribution/launch_classes.c models/attribution/launch_classes.h \
	models/attribution/meter_fit.c models/attribution/meter_fit.h \
	models/attribution/overlap.c models/attribution/overlap.h \
	models/attribution/rate_fit.c models/attribution/rate_fit.h
