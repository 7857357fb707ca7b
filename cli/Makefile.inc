# The executable, and the option handling that commands share.
noinst_LIBRARIES += cli/libcli.a
cli_libcli_a_SOURCES = \
	cli/command.c cli/command.h \
	cli/cost_options.c cli/cost_options.h \
	cli/host_power_option.c cli/host_power_option.h \
	cli/markup.c cli/markup.h \
	cli/meter_options.c cli/meter_options.h \
	cli/model_options.c cli/model_options.h \
	cli/recording_options.c cli/recording_options.h \
	cli/suggest.c cli/suggest.h \
	cli/table.c cli/table.h \
	cli/training_options.c cli/training_options.h

bin_PROGRAMS = bin/kernwatt
bin_kernwatt_SOURCES = cli/main.c
