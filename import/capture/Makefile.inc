# Stores an analysed capture.
noinst_LIBRARIES += import/capture/libcapture.a
import_capture_libcapture_a_SOURCES = \
	import/capture/store_capture.c import/capture/store_capture.h \
	import/capture/store_gpu.c import/capture/store_gpu.h \
	import/capture/store_labels.c import/capture/store_labels.h \
	import/capture/store_launches.c import/capture/store_launches.h \
	import/capture/store_measurement.c import/capture/store_measurement.h \
	import/capture/store_observations.c import/capture/store_observations.h \
	import/capture/store_ranges.c import/capture/store_ranges.h \
	import/capture/store_temperatures.c import/capture/store_temperatures.h
