# The output of compare and sweep.
noinst_LIBRARIES += cli/output/compare/libcompare.a
cli_output_compare_libcompare_a_SOURCES = \
	cli/output/compare/gate.c cli/output/compare/gate.h \
	cli/output/compare/interval_table.c cli/output/compare/interval_table.h \
	cli/output/compare/kernels.c cli/output/compare/kernels.h \
	cli/output/compare/sweep.c cli/output/compare/sweep.h \
	cli/output/compare/tables.c cli/output/compare/tables.h \
	cli/output/compare/targets.c cli/output/compare/targets.h
