# Runs the benchmark suite.
noinst_LIBRARIES += app/bench/libbench.a
app_bench_libbench_a_SOURCES = \
	app/bench/bench.c app/bench/bench.h \
	app/bench/energy.c app/bench/energy.h \
	app/bench/plan.c app/bench/plan.h \
	app/bench/run.c app/bench/run.h \
	app/bench/session.h
