# Unit tests (cmocka).
UNIT_TESTS = tests/unit/test_analysis tests/unit/test_attribute tests/unit/test_burst_schedule \
	tests/unit/test_bursts tests/unit/test_compare tests/unit/test_cut_capture \
	tests/unit/test_energy tests/unit/test_labels tests/unit/test_library \
	tests/unit/test_line_grouper tests/unit/test_metered tests/unit/test_names \
	tests/unit/test_nnls tests/unit/test_parse_number tests/unit/test_parse_time \
	tests/unit/test_power tests/unit/test_prediction tests/unit/test_redact \
	tests/unit/test_schema tests/unit/test_studies tests/unit/test_thermal \
	tests/unit/test_units tests/unit/test_workload_sizing
if HAVE_BENCH_HOST
UNIT_TESTS += tests/unit/test_bench
endif

if HAVE_CMOCKA
check_PROGRAMS += $(UNIT_TESTS)
TESTS += $(UNIT_TESTS)
endif
EXTRA_DIST += tests/unit/small_capture.h tests/unit/unit.h

tests_unit_test_burst_schedule_SOURCES = tests/unit/test_burst_schedule.c \
	profiler/logging/burst_schedule.c profiler/logging/change_detector.c
tests_unit_test_library_SOURCES = tests/unit/test_library.c lib/kernwatt.c
tests_unit_test_thermal_SOURCES = tests/unit/test_thermal.c lib/kernwatt.c
tests_unit_test_workload_sizing_SOURCES = tests/unit/test_workload_sizing.c $(WORKLOAD_FILES)

tests_unit_test_bench_SOURCES = tests/unit/test_bench.c kernels/bench/host_only.c
tests_unit_test_bench_SHORTNAME = test
tests_unit_test_bench_CFLAGS = $(BENCH_CFLAGS) $(FFTW_CFLAGS)
tests_unit_test_bench_LDADD = $(BENCH_HOST_LIBS) $(CMOCKA_LIBS)
