-- The views of long runs and NVTX ranges. Each migration drops and recreates them.

CREATE VIEW launch_totals AS
SELECT c.run, c.gpu, a.name AS kernel, t.start_ns / 1e9 AS start_s, t.period_ns / 1e9 AS period_s,
       t.launches, t.time_ns / 1e9 AS time_s, t.is_estimated
FROM card c JOIN activity a ON a.card = c.id JOIN launch_total t ON t.activity = a.id
WHERE a.kind = 'kernel';

-- The energy per unit is that of the stored instances, which may be a sample.
CREATE VIEW ranges AS
SELECT c.run, c.gpu, r.name AS "range", r.path, r.depth, r.count,
       (SELECT CAST(round(r.count * sum(weight * launches) / sum(weight)) AS INTEGER)
        FROM instance WHERE nvtx_range = r.id) AS launches,
       (SELECT r.count * sum(weight * time_s) / sum(weight)
        FROM instance WHERE nvtx_range = r.id) AS time_s,
       p.power_w, p.median_j, p.p05_j, p.p95_j, p.sd_j, p.energy_j, p.energy_lo_j, p.energy_hi_j,
       p.quality, m.name AS model, m.scope, r.id AS position, r.work,
       (SELECT p.energy_j * sum(weight) / (r.count * sum(weight * work))
        FROM instance WHERE nvtx_range = r.id AND r.work NOT NULL) AS energy_per_unit_j,
       r.measured_energy_j
FROM card c
JOIN nvtx_range r ON r.card = c.id
LEFT JOIN forecast f ON f.id = (SELECT max(id) FROM forecast WHERE run = c.run AND clocks = 'as run')
LEFT JOIN model m ON m.id = f.model
LEFT JOIN range_prediction p ON p.forecast = f.id AND p.nvtx_range = r.id;

-- A range's rows add up to it, and include those of its nested ranges.
CREATE VIEW range_kernels AS
SELECT c.run, c.gpu, r.path, a.name AS kernel,
       iif(a.name NOT NULL, CAST(round(sum(x.launches)) AS INTEGER), NULL) AS launches,
       sum(x.time_s) AS time_s,
       (SELECT energy_j FROM range_kernel_prediction WHERE nvtx_range = r.id AND activity = a.id
        AND forecast = (SELECT max(id) FROM forecast WHERE run = c.run AND clocks = 'as run'))
           AS energy_j,
       a.kind, r.id AS position
FROM card c
JOIN nvtx_range r ON r.card = c.id
JOIN range_slice x ON x.nvtx_range = r.id
JOIN slice s ON s.id = x.slice
JOIN part p ON p.id = s.part
JOIN activity a ON a.id = p.activity
GROUP BY c.run, r.id, a.id;
