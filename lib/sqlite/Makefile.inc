# The table-valued function what_if, for the sql command and as a loadable extension.
noinst_LIBRARIES += lib/sqlite/libsqlite.a
WHAT_IF_FILES = \
	lib/sqlite/what_if.c lib/sqlite/what_if.h \
	lib/sqlite/what_if_cache.c lib/sqlite/what_if_cache.h \
	lib/sqlite/what_if_model.c lib/sqlite/what_if_model.h \
	lib/sqlite/what_if_scan.c lib/sqlite/what_if_scan.h
lib_sqlite_libsqlite_a_SOURCES = $(WHAT_IF_FILES)

# The extension calls the SQLite of the program that loads it, so its files are compiled again.
noinst_LIBRARIES += lib/sqlite/libextension.a
lib_sqlite_libextension_a_SOURCES = $(WHAT_IF_FILES) $(PREDICTION_FILES) $(DB_FILES) common/log.c
lib_sqlite_libextension_a_SHORTNAME = extension
lib_sqlite_libextension_a_CFLAGS = $(EMBEDDED_CFLAGS) -DKW_SQL_EXTENSION

extensionexecdir = $(pkglibdir)
extensionexec_PROGRAMS = lib/kernwatt/kernwatt.so
lib_kernwatt_kernwatt_so_SOURCES = lib/sqlite/extension.c
lib_kernwatt_kernwatt_so_SHORTNAME = entry
lib_kernwatt_kernwatt_so_CFLAGS = $(lib_sqlite_libextension_a_CFLAGS)
lib_kernwatt_kernwatt_so_LDFLAGS = $(AS_SHARED_OBJECT)
lib_kernwatt_kernwatt_so_LDADD = lib/sqlite/libextension.a lib/libkernwatt.a $(LIBRARY_LIBS)
