# The man page, the Markdown reference and bash completion, generated from the option tables.
noinst_LIBRARIES += cli/help/libhelp.a
cli_help_libhelp_a_SOURCES = \
	cli/help/completion.c \
	cli/help/manual.c \
	cli/help/reference.c cli/help/reference.h

cli/help/completion.$(OBJEXT): cli/help/completion.bash
cli/help/manual.$(OBJEXT): cli/help/man_page_ending.roff
EXTRA_DIST += cli/help/completion.bash cli/help/man_page_ending.roff

completiondir = $(datadir)/bash-completion/completions
# The new binary prints these two, so a cross build has neither.
if !CROSS_COMPILING
completion_DATA = cli/kernwatt
nodist_man1_MANS = cli/kernwatt.1
endif
cli/kernwatt.1: bin/kernwatt$(EXEEXT)
	$(AM_V_GEN)bin/kernwatt --man-page >$@.new && mv $@.new $@
cli/kernwatt: bin/kernwatt$(EXEEXT)
	$(AM_V_GEN)bin/kernwatt --bash-completion >$@.new && mv $@.new $@
CLEANFILES += cli/kernwatt cli/kernwatt.1
