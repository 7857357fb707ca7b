# Each command as a user runs it (bats).
COMMAND_TESTS = \
	tests/commands/bench.bats \
	tests/commands/bursts.bats \
	tests/commands/calibrate.bats \
	tests/commands/chips.bats \
	tests/commands/clocks.bats \
	tests/commands/coarse.bats \
	tests/commands/compare.bats \
	tests/commands/configure.bats \
	tests/commands/cupti_versions.bats \
	tests/commands/database.bats \
	tests/commands/delete.bats \
	tests/commands/exact.bats \
	tests/commands/export.bats \
	tests/commands/faults.bats \
	tests/commands/foreign.bats \
	tests/commands/gpu_meter.bats \
	tests/commands/help.bats \
	tests/commands/import.bats \
	tests/commands/import_attach.bats \
	tests/commands/import_benchmarks.bats \
	tests/commands/import_logs.bats \
	tests/commands/import_profiles.bats \
	tests/commands/import_samples.bats \
	tests/commands/install.bats \
	tests/commands/layers.bats \
	tests/commands/long_runs.bats \
	tests/commands/merge.bats \
	tests/commands/meters.bats \
	tests/commands/models.bats \
	tests/commands/metered.bats \
	tests/commands/monitor.bats \
	tests/commands/orphans.bats \
	tests/commands/output.bats \
	tests/commands/pairing.bats \
	tests/commands/operators.bats \
	tests/commands/predict.bats \
	tests/commands/properties.bats \
	tests/commands/python.bats \
	tests/commands/ranges.bats \
	tests/commands/ranks.bats \
	tests/commands/record.bats \
	tests/commands/reduced_models.bats \
	tests/commands/replay.bats \
	tests/commands/report.bats \
	tests/commands/seeded_faults.bats \
	tests/commands/settings.bats \
	tests/commands/slurm.bats \
	tests/commands/shared_gpus.bats \
	tests/commands/speed.bats \
	tests/commands/sql.bats \
	tests/commands/sweep.bats \
	tests/commands/temperature.bats \
	tests/commands/temperature_logs.bats \
	tests/commands/what_if.bats
TESTS += $(COMMAND_TESTS)
check_PROGRAMS += tests/commands/fit_reference

COMMAND_TEST_HELPERS = \
	tests/commands/coarse.bash \
	tests/commands/common.bash \
	tests/commands/fault_trial.sh \
	tests/commands/faults.bash \
	tests/commands/import.bash \
	tests/commands/isolated.sh \
	tests/commands/meters.bash \
	tests/commands/ranks.bash \
	tests/commands/report.bash
EXTRA_DIST += $(COMMAND_TESTS) $(COMMAND_TEST_HELPERS)
