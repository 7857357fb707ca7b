# From a stored run to predictions. The SQL extension contains these files: no GSL.
noinst_LIBRARIES += prediction/libprediction.a
PREDICTION_FILES = \
	prediction/adjusted_inputs.c prediction/adjusted_inputs.h \
	prediction/clock_options.c prediction/clock_options.h \
	prediction/counted_periods.c prediction/counted_periods.h \
	prediction/input_types.c prediction/input_types.h \
	prediction/inputs.c prediction/inputs.h \
	prediction/label_groups.c prediction/label_groups.h \
	prediction/labels.c prediction/labels.h \
	prediction/log_inputs.c prediction/log_inputs.h \
	prediction/measured_scale.c prediction/measured_scale.h \
	prediction/merged_input.c prediction/merged_input.h \
	prediction/model_resolver.c prediction/model_resolver.h \
	prediction/operating_point.c prediction/operating_point.h \
	prediction/optional_inputs.c prediction/optional_inputs.h \
	prediction/predict_ranges.c prediction/predict_ranges.h \
	prediction/predict_run.c prediction/predict_run.h \
	prediction/prediction_set.c prediction/prediction_set.h \
	prediction/range_stacks.c prediction/range_stacks.h \
	prediction/selection.c prediction/selection.h \
	prediction/slices.c prediction/slices.h \
	prediction/temperature.c prediction/temperature.h
prediction_libprediction_a_SOURCES = $(PREDICTION_FILES)
