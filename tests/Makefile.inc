# Tests. Each prints TAP, so that the summary counts single cases.
TEST_EXTENSIONS = .bats
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
BATS_LOG_DRIVER = $(LOG_DRIVER)
BATS_LOG_COMPILER = bats --tap
AM_TESTS_ENVIRONMENT = export BUILD='$(abs_builddir)';
# No test reads the meters of the machine that it runs on.
AM_TESTS_ENVIRONMENT += export KERNWATT_SYSFS=/dev/null;

TESTS =
check_PROGRAMS =
check_DATA =
# Build nothing in these directories: the tarball would get the build tree's files too.
EXTRA_DIST += tests/bench tests/data tests/gpu

include tests/browser/Makefile.inc
include tests/commands/Makefile.inc
include tests/fakes/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/unit/Makefile.inc
