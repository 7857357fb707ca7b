# From a capture to per-kernel counts. It uses no database.
noinst_LIBRARIES += analysis/libanalysis.a
analysis_libanalysis_a_SOURCES = \
	analysis/activities.c analysis/activities.h \
	analysis/analysis.c analysis/analysis.h \
	analysis/burst_references.c analysis/burst_references.h \
	analysis/burst_slots.c analysis/burst_slots.h \
	analysis/coarse_samples.c analysis/coarse_samples.h \
	analysis/edge_shares.c analysis/edge_shares.h \
	analysis/gpu_processes.c analysis/gpu_processes.h \
	analysis/idle_power.c analysis/idle_power.h \
	analysis/label_mixes.c analysis/label_mixes.h \
	analysis/label_windows.c analysis/label_windows.h \
	analysis/measurement.c analysis/measurement.h \
	analysis/metered_total.c analysis/metered_total.h \
	analysis/observations.c analysis/observations.h \
	analysis/peak_rates.c analysis/peak_rates.h \
	analysis/periods.c analysis/periods.h \
	analysis/process_energies.c analysis/process_energies.h \
	analysis/proxy_counters.c analysis/proxy_counters.h \
	analysis/range_instances.c analysis/range_instances.h \
	analysis/range_slices.c analysis/range_slices.h \
	analysis/range_totals.c analysis/range_totals.h \
	analysis/range_types.h \
	analysis/replay_scaling.c analysis/replay_scaling.h \
	analysis/run_edges.c analysis/run_edges.h \
	analysis/shared_gpu.c analysis/shared_gpu.h \
	analysis/slot_sums.c analysis/slot_sums.h \
	analysis/spans.c analysis/spans.h \
	analysis/steady_phases.c analysis/steady_phases.h \
	analysis/timeline.c analysis/timeline.h \
	analysis/timeline_types.h \
	analysis/tracer_delay.c analysis/tracer_delay.h \
	analysis/tracer_instructions.c analysis/tracer_instructions.h \
	analysis/untraced_launches.c analysis/untraced_launches.h \
	analysis/untraced_ranges.c analysis/untraced_ranges.h
