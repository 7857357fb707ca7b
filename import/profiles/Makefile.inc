# Importers of Nsight Compute and nvprof files.
noinst_LIBRARIES += import/profiles/libprofiles.a
import_profiles_libprofiles_a_SOURCES = \
	import/profiles/ncu.c \
	import/profiles/ncu_metrics.c import/profiles/ncu_metrics.h \
	import/profiles/nvprof.c \
	import/profiles/profile.c import/profiles/profile.h \
	import/profiles/profile_store.c import/profiles/profile_store.h \
	import/profiles/profile_totals.h
