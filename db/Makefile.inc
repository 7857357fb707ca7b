# The connection, the schema, merging and queries.
noinst_LIBRARIES += db/libdb.a
DB_FILES = \
	db/benchmarks.c db/benchmarks.h \
	db/connection.c db/connection.h \
	db/counter_values.c db/counter_values.h \
	db/db.h \
	db/delete_runs.c db/delete_runs.h \
	db/jobs.c db/jobs.h \
	db/kernel_overlap.c db/kernel_overlap.h \
	db/merge.c db/merge.h \
	db/merge_plan.c db/merge_plan.h \
	db/merge_rows.c db/merge_rows.h \
	db/range_results.c db/range_results.h \
	db/results.c db/results.h \
	db/row_batch.c db/row_batch.h \
	db/runs.c db/runs.h \
	db/schema.c db/schema.h \
	db/schema_check.c db/schema_check.h \
	db/statement.c db/statement.h \
	db/stored_models.c db/stored_models.h \
	db/sweeps.c db/sweeps.h \
	db/temperatures.c db/temperatures.h \
	db/training_rows.c db/training_rows.h \
	db/training_sets.c db/training_sets.h \
	db/training_sweeps.c db/training_sweeps.h
db_libdb_a_SOURCES = \
	$(DB_FILES) \
	db/kernel_energies.c db/kernel_energies.h

SCHEMA = \
	db/schema/1-runs.sql \
	db/schema/2-benchmarks.sql \
	db/schema/3-sweeps.sql \
	db/schema/4-imports.sql \
	db/schema/5-meters.sql \
	db/schema/6-jobs.sql \
	db/schema/7-ranges.sql \
	db/schema/8-deletion.sql \
	db/schema/9-slices.sql \
	db/schema/10-temperatures.sql \
	db/schema/11-bursts.sql \
	db/schema/12-metered-totals.sql \
	db/schema/13-operators.sql \
	db/schema/14-cooling.sql \
	db/schema/views-energies.sql \
	db/schema/views-operators.sql \
	db/schema/views-temperatures.sql \
	db/schema/views-benchmarks.sql \
	db/schema/views-imports.sql \
	db/schema/views-jobs.sql \
	db/schema/views-meters.sql \
	db/schema/views-ranges.sql \
	db/schema/views-sweeps.sql \
	db/schema/views.sql
db/schema.$(OBJEXT) db/extension-schema.$(OBJEXT): $(SCHEMA)
EXTRA_DIST += $(SCHEMA)

db/delete_runs.$(OBJEXT) db/extension-delete_runs.$(OBJEXT): db/delete_runs.sql
EXTRA_DIST += db/delete_runs.sql
