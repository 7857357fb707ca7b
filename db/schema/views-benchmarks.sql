-- The views of benchmarks. Each migration drops and recreates them.

CREATE VIEW benchmark_results AS
SELECT c.run, c.device, b.benchmark, b.size, b.time_s, b.gflops, b.energy_j,
       b.gflops * b.time_s / b.energy_j AS gflops_per_w,
       b.variant, b.level, b.dwarf, b.repeats, b.time_sd_s, b.throughput, b.throughput_unit,
       CASE b.throughput_unit WHEN 'GB/s' THEN b.throughput * b.time_s / b.energy_j END AS gb_per_j,
       b.energy_j / b.time_s AS power_w, b.energy_sd_j, b.energy_from, b.scope, b.passed,
       b.host_share
FROM card c JOIN benchmark_result b ON b.card = c.id;
