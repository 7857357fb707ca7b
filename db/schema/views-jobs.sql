-- The views of jobs. Each migration drops and recreates them.

CREATE VIEW job_runs AS
SELECT j.cluster, j.job, j.step, j.rank, r.host, j.run, j.user, j.account
FROM job_run j JOIN run r ON r.id = j.run;

-- A row is a GPU, or the external meters of one scope on a host. Time is cut wherever a run on it
-- starts or ends. In each interval the runs claim their own energy, and the claims are reconciled
-- so that they add up to the GPU's.
CREATE VIEW job_energies AS
WITH run_energy AS MATERIALIZED (
    SELECT j.cluster, j.job, r.host, c.gpu, c.device, c.gpu AS meter, c.id,
           r.origin = 'monitor' AS is_monitor, r.started_ns AS start_ns,
           coalesce(m.covered_s, r.time_s) AS covered_s,
           (SELECT max(end_s) FROM gpu_segment WHERE card = c.id) AS split_s,
           coalesce(m.energy_j, c.metered_j, c.measured_energy_j,
                    (SELECT CASE WHEN count(energy_j) = count(*) THEN sum(energy_j) END
                     FROM prediction WHERE forecast = f.id AND card = c.id)) AS energy_j,
           coalesce(m.energy_from, iif(coalesce(c.metered_j, c.measured_energy_j) IS NULL,
                                       'predicted', 'measured')) AS energy_from,
           coalesce(m.scope, iif(coalesce(c.metered_j, c.measured_energy_j) IS NULL,
                                 (SELECT scope FROM model WHERE id = f.model), c.scope)) AS scope
    FROM job_run j
    JOIN run r ON r.id = j.run
    JOIN card c ON c.run = r.id AND c.gpu NOT NULL
    LEFT JOIN monitored_card m ON m.card = c.id
    LEFT JOIN forecast f ON f.id = (SELECT forecast FROM runs WHERE run = r.id)
    UNION ALL
    SELECT j.cluster, j.job, r.host, NULL, NULL, a.scope || ' ' || j.job, a.id, 0, r.started_ns,
           r.time_s, NULL, a.energy_j, 'measured', a.scope
    FROM job_run j JOIN run r ON r.id = j.run JOIN attachment a ON a.run = r.id),
timed AS (
    SELECT *, start_ns + CAST(round(1e9 * coalesce(split_s, covered_s)) AS INTEGER) AS end_ns
    FROM run_energy WHERE energy_j NOT NULL AND covered_s > 0),
-- An island is a set of runs that are connected by overlaps. It keeps the joins below small.
claimant AS MATERIALIZED (
    SELECT *, sum(is_first) OVER (ORDER BY cluster, host, meter, start_ns, id) AS island
    FROM (SELECT *, coalesce(start_ns >= max(end_ns) OVER (
                        PARTITION BY cluster, host, meter ORDER BY start_ns, id
                        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 1) AS is_first
          FROM timed)),
interval AS MATERIALIZED (
    SELECT island, t_ns AS from_ns, lead(t_ns) OVER (PARTITION BY island ORDER BY t_ns) AS to_ns
    FROM (SELECT island, start_ns AS t_ns FROM claimant UNION SELECT island, end_ns FROM claimant)),
-- A monitor, or a run that is not split by process, covers its whole job, whose other runs then
-- add nothing.
overlap AS (
    SELECT c.*, i.from_ns, (i.from_ns - c.start_ns) / 1e9 AS from_s,
           (i.to_ns - c.start_ns) / 1e9 AS to_s,
           1.0 * (i.to_ns - i.from_ns) / (c.end_ns - c.start_ns) AS time_fraction,
           row_number() OVER job AS position, first_value(is_monitor OR split_s IS NULL) OVER job
               AS has_whole_job
    FROM claimant c
    JOIN interval i ON i.island = c.island AND i.from_ns >= c.start_ns AND i.to_ns <= c.end_ns
    WINDOW job AS (PARTITION BY c.island, i.from_ns, c.job
                   ORDER BY is_monitor OR split_s IS NULL DESC, start_ns, end_ns DESC, id)),
claim AS (
    SELECT cluster, job, host, meter, island, from_ns, start_ns, energy_from, scope,
           (position = 1) * covered_s * time_fraction AS covered_s,
           coalesce(sum(weight * segment_j), energy_j * time_fraction) AS total_j,
           sum(weight * idle_j) AS idle_j, sum(weight * own_j) AS own_j,
           sum(weight * own_half_width_j) AS half_width_j, sum(weight * own_idle_j) AS own_idle_j,
           coalesce(sum(weight * own_busy_s) / sum(weight * busy_s), 1) AS busy_fraction
    FROM (SELECT o.*, s.energy_j AS segment_j, s.idle_j, s.own_j, s.own_half_width_j, s.own_idle_j,
                 s.own_busy_s, s.busy_s,
                 (min(s.end_s, o.to_s) - max(s.start_s, o.from_s)) / (s.end_s - s.start_s) AS weight
          FROM overlap o
          LEFT JOIN gpu_segment s ON o.split_s NOT NULL AND s.card = o.id
                                 AND s.start_s < o.to_s AND s.end_s > o.from_s
          WHERE o.position = 1 OR NOT o.has_whole_job)
    GROUP BY island, from_ns, id),
-- The lowest reading is the one without the power of another run's counters, and the earliest run
-- is the likeliest to have measured the idle power. A run that is not split claims all of the
-- energy, with no certainty.
completed AS (
    SELECT *, coalesce(own_j, gpu_j - gpu_idle_j) AS claim_j,
           coalesce(own_idle_j, gpu_idle_j) AS idle_claim_j,
           coalesce(half_width_j + 0.001 * own_j + 1e-6, gpu_j) AS error_j
    FROM (SELECT *, coalesce(min(total_j) FILTER (WHERE energy_from = 'measured') OVER concurrent,
                             avg(total_j) OVER concurrent) AS gpu_j,
                 coalesce(first_value(idle_j) OVER (concurrent ORDER BY idle_j IS NULL, start_ns), 0)
                     AS gpu_idle_j,
                 count(*) OVER concurrent > 1 AND sum(busy_fraction) OVER concurrent >= 0.9
                     AS is_complete
          FROM claim WINDOW concurrent AS (PARTITION BY island, from_ns, scope))),
-- Claims that cover the GPU's busy time must add up to its energy. Others leave some to processes
-- outside these jobs.
reconciled AS (
    SELECT cluster, job, host, meter, energy_from, scope, covered_s, idle_j NOT NULL AS is_split,
           max(0, claim_j + coalesce(error_j * error_j / sum(error_j * error_j) OVER concurrent, 0)
               * min(gpu_j - gpu_idle_j - sum(claim_j) OVER concurrent,
                     is_complete * gpu_j)) AS active_j,
           coalesce(min(idle_claim_j * gpu_idle_j / sum(idle_claim_j) OVER concurrent,
                        iif(is_complete, gpu_idle_j, idle_claim_j)), 0) AS idle_j
    FROM completed WINDOW concurrent AS (PARTITION BY island, from_ns, scope))
SELECT cluster, job, host, max(gpu) AS gpu, max(device) AS device, total(covered_s) AS covered_s,
       sum(active_j + idle_j) AS energy_j,
       iif(min(energy_from) <> max(energy_from), 'both', min(energy_from)) AS energy_from,
       group_concat(DISTINCT scope) AS scope, iif(min(is_split), sum(idle_j), NULL) AS idle_j
FROM (SELECT *, NULL AS gpu, NULL AS device FROM reconciled
      UNION ALL
      SELECT cluster, job, host, meter, NULL, NULL, NULL, NULL, NULL, NULL, gpu, device
      FROM run_energy)
GROUP BY cluster, job, host, meter;

-- energy_j is NULL if the GPUs have different scopes.
CREATE VIEW jobs AS
SELECT s.cluster, s.job,
       strftime('%Y-%m-%dT%H:%M:%fZ', s.start_s, 'unixepoch') AS started_at, s.time_s, s.hosts,
       s.ranks, coalesce(g.gpus, 0) AS gpus, iif(g.scope LIKE '%,%', NULL, g.energy_j) AS energy_j,
       g.energy_from, g.scope, min(1, g.covered_s / g.gpus / s.time_s) AS covered_share,
       iif(g.scope LIKE '%,%', NULL, g.idle_j) AS idle_j, s.user, s.account
FROM (SELECT j.cluster, j.job, min(r.started_ns) / 1e9 AS start_s,
             max(r.started_ns / 1e9 + r.time_s) - min(r.started_ns) / 1e9 AS time_s,
             count(DISTINCT r.host) AS hosts, count(DISTINCT j.rank) AS ranks,
             min(j.user) AS user, min(j.account) AS account
      FROM job_run j JOIN run r ON r.id = j.run GROUP BY j.cluster, j.job) s
LEFT JOIN (SELECT cluster, job, count(*) AS gpus, sum(covered_s) AS covered_s,
                  sum(energy_j) AS energy_j, group_concat(DISTINCT scope) AS scope,
                  iif(count(idle_j) = count(energy_j), sum(idle_j), NULL) AS idle_j,
                  iif(min(energy_from) <> max(energy_from), 'both', min(energy_from)) AS energy_from
           FROM job_energies WHERE gpu NOT NULL GROUP BY cluster, job) g
    ON g.job = s.job AND g.cluster IS s.cluster;
