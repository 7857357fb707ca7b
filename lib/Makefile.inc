# libkernwatt. It is loaded into users' programs, so it links no GSL and exports only kernwatt.h.
SONAME = libkernwatt.so.0
sharedexecdir = $(libdir)
pkgconfigdir = $(libdir)/pkgconfig

EMBEDDED_CFLAGS = $(BASE_CFLAGS) $(DEPS_CFLAGS) -fPIC -fvisibility=hidden -ffunction-sections \
	-fdata-sections
AS_SHARED_OBJECT = -shared -Wl,--gc-sections,--no-undefined

include_HEADERS = lib/kernwatt.h
lib_LIBRARIES = lib/libkernwatt.a
lib_libkernwatt_a_SOURCES = lib/kernwatt.c $(POWER_FILES) $(THERMAL_FILES) \
	common/counter_source.c common/error.c common/kernel_name.c
lib_libkernwatt_a_SHORTNAME = library
lib_libkernwatt_a_CFLAGS = $(EMBEDDED_CFLAGS)

sharedexec_PROGRAMS = lib/libkernwatt.so.0
lib_libkernwatt_so_0_SOURCES =
lib_libkernwatt_so_0_CFLAGS = $(EMBEDDED_CFLAGS)
lib_libkernwatt_so_0_LDFLAGS = $(AS_SHARED_OBJECT) -Wl,-soname,$(SONAME)
lib_libkernwatt_so_0_LDADD = lib/library-kernwatt.$(OBJEXT) lib/libkernwatt.a $(LIBRARY_LIBS)

EXTRA_DIST += lib/kernwatt.pc.in
