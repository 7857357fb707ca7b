# libFuzzer harnesses. Only tests/fuzz/fuzz.sh builds them, with clang.
EXTRA_PROGRAMS = \
	tests/fuzz/fuzz_capture \
	tests/fuzz/fuzz_import \
	tests/fuzz/fuzz_model \
	tests/fuzz/fuzz_table \
	tests/fuzz/fuzz_windows
tests_fuzz_fuzz_capture_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_fuzz_import_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_fuzz_model_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_fuzz_table_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_fuzz_windows_LDFLAGS = -fsanitize=fuzzer
EXTRA_DIST += tests/fuzz/fuzz.h tests/fuzz/fuzz.sh
