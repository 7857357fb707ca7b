# The HTML page and Perfetto traces.
noinst_LIBRARIES += report/libreport.a
report_libreport_a_SOURCES = \
	report/bins.c report/bins.h \
	report/folded.c report/folded.h \
	report/trace.c report/trace.h

PAGE_MODULES = \
	report/page/bars.js \
	report/page/benchmarks.js \
	report/page/clocks.js \
	report/page/comparison.js \
	report/page/cursor.js \
	report/page/dom.js \
	report/page/download.js \
	report/page/figure.js \
	report/page/flame.js \
	report/page/format.js \
	report/page/frames.js \
	report/page/kernel_chart.js \
	report/page/kernels.js \
	report/page/lanes.js \
	report/page/main.js \
	report/page/measures.js \
	report/page/models.js \
	report/page/names.js \
	report/page/power_chart.js \
	report/page/range_chart.js \
	report/page/run.js \
	report/page/runs.js \
	report/page/scatter.js \
	report/page/state.js \
	report/page/summary.js \
	report/page/sweeps.js \
	report/page/table.js \
	report/page/text_width.js \
	report/page/time_axis.js \
	report/page/timeline.js \
	report/page/units.js \
	report/page/zoom.js
PAGE_FILES = report/page/page.html report/page/page.css

if HAVE_REPORT
report_libreport_a_SOURCES += \
	report/cases.c report/cases.h \
	report/clocks.c report/clocks.h \
	report/comparisons.c report/comparisons.h \
	report/lists.c report/lists.h \
	report/page.c report/page.h \
	report/ranges.c report/ranges.h \
	report/run.c report/run.h \
	report/studies.c report/studies.h \
	report/sweeps.c report/sweeps.h \
	report/timeline.c report/timeline.h
report/page.$(OBJEXT): report/script.js $(PAGE_FILES)

# A tarball contains the bundled script, so that it builds with no Node.js and no network.
dist-hook: report/script.js
	cp report/script.js "$(distdir)/report/prebuilt.js"
endif

if BUNDLE_PAGE
report/script.js: $(PAGE_MODULES) package-lock.json tools/bundle-page.js
	$(AM_V_GEN)$(MKDIR_P) report && node $(srcdir)/tools/bundle-page.js $@
else
report/script.js: report/prebuilt.js
	$(AM_V_GEN)$(MKDIR_P) report && cat $(srcdir)/report/prebuilt.js >$@
endif

CLEANFILES += report/script.js
EXTRA_DIST += $(PAGE_MODULES) $(PAGE_FILES) report/page/data.d.ts report/page/tsconfig.json \
	biome.json package.json package-lock.json
