# Lines, CSV fields, numbers and times, for every importer.
noinst_LIBRARIES += import/reader/libreader.a
import_reader_libreader_a_SOURCES = \
	import/reader/csv_fields.c import/reader/csv_fields.h \
	import/reader/csv_table.c import/reader/csv_table.h \
	import/reader/import_options.h \
	import/reader/importer.c import/reader/importer.h \
	import/reader/input_channel.c import/reader/input_channel.h \
	import/reader/line_reader.c import/reader/line_reader.h \
	import/reader/parse_number.c import/reader/parse_number.h \
	import/reader/parse_time.c import/reader/parse_time.h \
	import/reader/units.c import/reader/units.h
