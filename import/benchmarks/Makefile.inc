# Importers of other benchmarks' output.
noinst_LIBRARIES += import/benchmarks/libbenchmarks.a
import_benchmarks_libbenchmarks_a_SOURCES = \
	import/benchmarks/benchmark_output.c import/benchmarks/benchmark_output.h \
	import/benchmarks/benchmark_parser.h \
	import/benchmarks/benchmark_run.c \
	import/benchmarks/hpcg.c \
	import/benchmarks/hpl.c \
	import/benchmarks/linpack.c \
	import/benchmarks/npb.c \
	import/benchmarks/shoc.c
