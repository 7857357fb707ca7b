-- The views of metered recordings. Each migration drops and recreates them.

CREATE VIEW metered_totals AS
SELECT run, gpu, metered_j AS energy_j, metered_j - metered_half_width_j AS energy_lo_j,
       metered_j + metered_half_width_j AS energy_hi_j, counting_w,
       counting_w - counting_half_width_w AS counting_lo_w,
       counting_w + counting_half_width_w AS counting_hi_w, split_by
FROM card WHERE metered_j NOT NULL;

-- A GPU has its split energy, or else its measured energy as one row, or else its prediction.
CREATE VIEW kernel_energies AS
SELECT c.run, c.gpu, a.kind, a.name AS kernel, a.launches, a.metered_s AS time_s,
       a.metered_j AS energy_j, max(0, a.metered_j - a.metered_half_width_j) AS energy_lo_j,
       a.metered_j + a.metered_half_width_j AS energy_hi_j, 'measured' AS energy_from
FROM card c JOIN activity a ON a.card = c.id WHERE c.split_by NOT NULL
UNION ALL
SELECT c.run, c.gpu, 'unattributed', NULL, NULL, r.time_s - c.tracer_delay_s,
       coalesce(c.metered_j, c.measured_energy_j),
       coalesce(c.metered_j - c.metered_half_width_j, c.measured_energy_j),
       coalesce(c.metered_j + c.metered_half_width_j, c.measured_energy_j), 'measured'
FROM run r JOIN card c ON c.run = r.id
WHERE c.split_by IS NULL AND coalesce(c.metered_j, c.measured_energy_j) NOT NULL
UNION ALL
SELECT c.run, c.gpu, p.kind, p.kernel, p.launches, p.time_s, p.energy_j, p.energy_lo_j,
       p.energy_hi_j, 'predicted'
FROM run r
CROSS JOIN card c ON c.run = r.id AND coalesce(c.metered_j, c.measured_energy_j) IS NULL
CROSS JOIN prediction p ON p.card = c.id AND p.forecast = (SELECT forecast FROM runs WHERE run = r.id)
WHERE r.origin <> 'table';

-- A GPU's rows add up to its energy. Those of processes are above idle.
CREATE VIEW process_energies AS
SELECT c.run, c.gpu, iif(p.is_own, 'own', 'other') AS kind, p.pid, p.busy_s, p.energy_j,
       max(0, p.energy_j - p.half_width_j) AS energy_lo_j, p.energy_j + p.half_width_j AS energy_hi_j
FROM card c JOIN process_energy p ON p.card = c.id
UNION ALL
SELECT c.run, c.gpu, 'idle', NULL, NULL, (SELECT sum(idle_j) FROM gpu_segment WHERE card = c.id),
       NULL, NULL
FROM card c WHERE EXISTS (SELECT 1 FROM gpu_segment WHERE card = c.id);

-- A range's part of its GPU's metered energy, or else its prediction. The work of a sample of
-- instances is extrapolated as their energy is.
CREATE VIEW range_energies AS
SELECT v.run, v.gpu, v."range", v.path, v.depth, v.position, v.count, v.launches, v.time_s,
       coalesce(r.metered_j / v.time_s, v.power_w) AS power_w,
       coalesce(r.metered_j, v.energy_j) AS energy_j,
       coalesce(max(0, r.metered_j - r.metered_half_width_j), v.energy_lo_j) AS energy_lo_j,
       coalesce(r.metered_j + r.metered_half_width_j, v.energy_hi_j) AS energy_hi_j, v.work,
       coalesce((SELECT r.metered_j * sum(weight) / (r.count * sum(weight * work))
                 FROM instance WHERE nvtx_range = r.id AND r.work NOT NULL),
                v.energy_per_unit_j) AS energy_per_unit_j,
       CASE WHEN r.metered_j NOT NULL THEN 'measured' WHEN v.energy_j NOT NULL THEN 'predicted' END
           AS energy_from
FROM ranges v JOIN nvtx_range r ON r.id = v.position;
