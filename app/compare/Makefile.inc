# Compares runs, benchmarks and sweeps.
noinst_LIBRARIES += app/compare/libcompare.a
app_compare_libcompare_a_SOURCES = \
	app/compare/cases.h \
	app/compare/comparison.c app/compare/comparison.h \
	app/compare/energy_source.c app/compare/energy_source.h \
	app/compare/factors.c app/compare/factors.h \
	app/compare/gate.c app/compare/gate.h \
	app/compare/kernel_changes.c app/compare/kernel_changes.h \
	app/compare/multimap.c app/compare/multimap.h \
	app/compare/pair_groups.c app/compare/pair_groups.h \
	app/compare/pairs.c app/compare/pairs.h \
	app/compare/prediction_error.c app/compare/prediction_error.h \
	app/compare/range_cases.c app/compare/range_cases.h \
	app/compare/ranking.c app/compare/ranking.h \
	app/compare/scenarios.c app/compare/scenarios.h \
	app/compare/targets.c app/compare/targets.h
