# One file for each command.
noinst_LIBRARIES += cli/commands/libcommands.a
cli_commands_libcommands_a_SOURCES = \
	cli/commands/advise.c \
	cli/commands/bench.c \
	cli/commands/calibrate.c \
	cli/commands/compare.c \
	cli/commands/delete.c \
	cli/commands/doctor.c \
	cli/commands/export.c \
	cli/commands/import.c \
	cli/commands/matmul.c \
	cli/commands/merge.c \
	cli/commands/monitor.c \
	cli/commands/predict.c \
	cli/commands/record.c \
	cli/commands/report.c \
	cli/commands/sql.c \
	cli/commands/store_excerpt.c cli/commands/store_excerpt.h \
	cli/commands/sweep.c \
	cli/commands/train.c \
	cli/commands/validate.c
