# The report page in Chromium and Firefox. One script runs all, so that one browser runs at a time.
TESTS += tests/browser/run.sh
EXTRA_DIST += \
	tests/browser/browsers.js \
	tests/browser/fixtures.js \
	tests/browser/main.js \
	tests/browser/report_page.js \
	tests/browser/test_answers.js \
	tests/browser/test_charts.js \
	tests/browser/test_display.js \
	tests/browser/test_downloads.js \
	tests/browser/test_navigation.js \
	tests/browser/test_ranges.js \
	tests/browser/test_studies.js \
	tests/browser/test_timeline.js \
	tests/browser/run.sh
