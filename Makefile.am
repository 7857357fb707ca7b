# The build tree is laid out like an installation (bin, libexec), since kernwatt finds its
# own files relative to itself.
ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr
helperdir = $(bindir)/../libexec/kernwatt
modeldir = $(bindir)/../share/kernwatt/models

# One library for each directory. Each may use only those listed after it: `make check-layers`.
LAYERS = \
	cli/commands/libcommands.a \
	cli/help/libhelp.a \
	cli/output/compare/libcompare.a \
	cli/output/liboutput.a \
	cli/libcli.a \
	report/libreport.a \
	app/sweep/libsweep.a \
	app/compare/libcompare.a \
	app/bench/libbench.a \
	app/matmul/libmatmul.a \
	app/monitor/libmonitor.a \
	app/record/librecord.a \
	app/libapp.a \
	lib/sqlite/libsqlite.a \
	prediction/libprediction.a \
	import/libimport.a \
	import/benchmarks/libbenchmarks.a \
	import/power_logs/libpower_logs.a \
	import/profiles/libprofiles.a \
	import/capture/libcapture.a \
	import/reader/libreader.a \
	db/libdb.a \
	analysis/libanalysis.a \
	kernels/bench/libsuite.a \
	profiler/recorder/librecorder.a \
	profiler/meters/libmeters.a \
	profiler/logging/liblogging.a \
	profiler/capture/libcapture.a \
	models/training/libtraining.a \
	models/attribution/libattribution.a \
	models/thermal/libthermal.a \
	models/power/libpower.a \
	models/numeric/libnumeric.a \
	common/libcommon.a

# The helpers load NVIDIA's libraries, so they link neither GSL nor SQLite.
HELPER_LAYERS = profiler/nvidia/libnvidia.a profiler/logging/liblogging.a \
	profiler/capture/libcapture_helper.a common/libcommon_helper.a

AM_CPPFLAGS = -D_GNU_SOURCE
BASE_CFLAGS = $(C23_FLAG) -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wno-format-nonliteral $(WERROR)
AM_CFLAGS = $(BASE_CFLAGS) $(DEPS_CFLAGS) $(SANITIZE) -pthread
HELPER_CFLAGS = $(BASE_CFLAGS) $(CUDA_CFLAGS) -I$(srcdir)/profiler/compat -pthread -fPIC \
	-fvisibility=hidden
bin_kernwatt_LDADD = $(LAYERS) $(DEPS_LIBS) -lm
LDADD = $(LAYERS) $(DEPS_LIBS) $(CMOCKA_LIBS) -lm

# C++20 is the newest standard that nvcc 13.0 supports.
DEVICE_COMPILE = $(NVCC) $(NVCC_HOST) -std=c++20 -O3 $(NVCC_WERROR) -I$(srcdir) \
	-gencode arch=compute_75,code=compute_75 $(NVCC_ARCHS)

noinst_LIBRARIES =
helper_PROGRAMS =
CLEANFILES =
EXTRA_DIST = profiler/compat/string LICENSE README.md CHANGELOG.md bootstrap tools docs examples
doc_DATA = README.md LICENSE CHANGELOG.md examples/predict.c examples/h100-calibration.csv \
	examples/h100-resnet.kwcap

include analysis/Makefile.inc
include app/Makefile.inc
include app/bench/Makefile.inc
include app/compare/Makefile.inc
include app/matmul/Makefile.inc
include app/monitor/Makefile.inc
include app/record/Makefile.inc
include app/sweep/Makefile.inc
include cli/Makefile.inc
include cli/commands/Makefile.inc
include cli/help/Makefile.inc
include cli/output/Makefile.inc
include cli/output/compare/Makefile.inc
include common/Makefile.inc
include db/Makefile.inc
include import/Makefile.inc
include import/benchmarks/Makefile.inc
include import/capture/Makefile.inc
include import/power_logs/Makefile.inc
include import/profiles/Makefile.inc
include import/reader/Makefile.inc
include kernels/bench/Makefile.inc
include kernels/calibration/Makefile.inc
include lib/Makefile.inc
include lib/sqlite/Makefile.inc
include models/attribution/Makefile.inc
include models/numeric/Makefile.inc
include models/power/Makefile.inc
include models/thermal/Makefile.inc
include models/training/Makefile.inc
include prediction/Makefile.inc
include profiler/capture/Makefile.inc
include profiler/logging/Makefile.inc
include profiler/meters/Makefile.inc
include profiler/nvidia/Makefile.inc
include profiler/nvidia/sampler/Makefile.inc
include profiler/nvidia/tracer/Makefile.inc
include profiler/recorder/Makefile.inc
include report/Makefile.inc
include tests/Makefile.inc
include python/Makefile.inc

# Links all of each library against the later ones alone, so an upward reference is undefined.
check-layers: $(LAYERS)
	@set -- $(LAYERS); status=0; while [ $$# -gt 0 ]; do layer=$$1; shift; \
	    $(CCLD) $(AM_CFLAGS) $(LDFLAGS) -nostartfiles -Wl,--entry=0,-S -o /dev/null \
	        -Wl,--whole-archive $$layer -Wl,--no-whole-archive "$$@" $(DEPS_LIBS) -lm || status=1; \
	done; exit $$status

print-layers:
	@echo $(LAYERS)

lint-flags:
	@echo -std=c23 -D_GNU_SOURCE -I$(abs_srcdir) -I$(abs_builddir) -I$(abs_srcdir)/profiler/compat \
	    $(DEPS_CFLAGS) $(CUDA_CFLAGS) $(OPENBLAS_CFLAGS)
.PHONY: check-layers print-layers lint-flags

# kernwatt.pc is generated at installation, which may get other directories than configure did.
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(pkgconfigdir)" "$(DESTDIR)$(docdir)/docs"
	sed -e "s|@includedir_from_libdir[@]|$$(realpath -ms --relative-to="$(libdir)" "$(includedir)")|" \
	    -e 's|@version[@]|$(VERSION)|' -e 's|@libs[@]|$(LIBRARY_LIBS)|' \
	    $(srcdir)/lib/kernwatt.pc.in >"$(DESTDIR)$(pkgconfigdir)/kernwatt.pc"
	chmod 644 "$(DESTDIR)$(pkgconfigdir)/kernwatt.pc"
	$(INSTALL_DATA) $(srcdir)/docs/*.* "$(DESTDIR)$(docdir)/docs"
install-exec-hook:
	ln -sf $(SONAME) "$(DESTDIR)$(libdir)/libkernwatt.so"
uninstall-hook:
	rm -f "$(DESTDIR)$(pkgconfigdir)/kernwatt.pc" "$(DESTDIR)$(libdir)/libkernwatt.so"
	for page in $(srcdir)/docs/*.*; do rm -f "$(DESTDIR)$(docdir)/docs/$${page##*/}"; done
	for directory in "$(docdir)/docs" "$(docdir)" "$(pkglibdir)" "$(helperdir)" "$(modeldir)" \
	    "$$(dirname "$(modeldir)")"; do rmdir "$(DESTDIR)$$directory" 2>/dev/null || :; done
