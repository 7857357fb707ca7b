# Format detection, and the importers of recordings and workload tables.
noinst_LIBRARIES += import/libimport.a
import_libimport_a_SOURCES = \
	import/import.c import/import.h \
	import/import_files.c import/import_files.h \
	import/recording.c import/recording.h \
	import/workload_ranges.c import/workload_ranges.h \
	import/workload_row.h \
	import/workload_store.c import/workload_store.h \
	import/workload_table.c import/workload_table.h
