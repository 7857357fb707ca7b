# Tables of predictions, models and workloads.
noinst_LIBRARIES += cli/output/liboutput.a
cli_output_liboutput_a_SOURCES = \
	cli/output/advice_tables.c cli/output/advice_tables.h \
	cli/output/energy_table.c cli/output/energy_table.h \
	cli/output/item_columns.c cli/output/item_columns.h \
	cli/output/prediction_tables.c cli/output/prediction_tables.h \
	cli/output/range_table.c cli/output/range_table.h \
	cli/output/training_tables.c cli/output/training_tables.h \
	cli/output/validation_tables.c cli/output/validation_tables.h \
	cli/output/workload_table.c cli/output/workload_table.h
