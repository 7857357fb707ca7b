-- The views of runs, models and predictions. Each migration drops and recreates them.

-- A sum over GPUs or rows is NULL unless all of them have a value. A run with no measured energy
-- of its own takes that of its latest attachment. Its prediction is the latest at its own clocks,
-- but one by another device's model (--any-device) counts only if there is no other.
CREATE VIEW runs AS
SELECT r.id AS run, r.name,
       (SELECT group_concat(DISTINCT device) FROM card WHERE run = r.id) AS device,
       r.command,
       strftime('%Y-%m-%dT%H:%M:%fZ', r.started_ns / 1e9, 'unixepoch') AS started_at,
       r.time_s,
       coalesce(t.energy_j,
                (SELECT CASE WHEN count(measured_energy_j) = count(*) THEN sum(measured_energy_j) END
                 FROM card WHERE run = r.id)) AS measured_energy_j,
       coalesce(t.scope, (SELECT group_concat(DISTINCT scope) FROM card WHERE run = r.id),
                (SELECT scope FROM model WHERE id = f.model)) AS scope,
       (SELECT CASE WHEN count(energy_j) = count(*) THEN sum(energy_j) END
        FROM prediction WHERE forecast = f.id AND r.origin <> 'table') AS predicted_energy_j,
       (SELECT group_concat(DISTINCT counter_source) FROM card WHERE run = r.id) AS counter_source,
       r.complete, r.exit_status, r.host, r.origin,
       (SELECT name FROM model WHERE id = f.model) AS model, f.id AS forecast,
       (SELECT max(shared_s) FROM card WHERE run = r.id) AS shared_s,
       (SELECT max(tracer_delay_s) FROM card WHERE run = r.id) AS tracer_delay_s
FROM run r
LEFT JOIN attachment t ON t.id = (
    SELECT max(id) FROM attachment WHERE run = r.id AND energy_j NOT NULL
    AND EXISTS (SELECT 1 FROM card WHERE run = r.id AND measured_energy_j IS NULL))
LEFT JOIN forecast f ON f.id = (
    SELECT id FROM forecast g WHERE run = r.id AND clocks = 'as run'
    ORDER BY EXISTS (SELECT 1 FROM model m JOIN card c ON c.run = g.run AND c.device <> m.device
                     WHERE m.id = g.model AND c.id IN (SELECT card FROM prediction
                                                       WHERE forecast = g.id AND model = g.model)),
             id DESC LIMIT 1);

CREATE VIEW notes AS SELECT run, text AS note FROM note;

CREATE VIEW kernels AS
SELECT c.run, c.device, c.gpu, a.name AS kernel, a.launches, a.time_s, a.traced_fraction
FROM card c JOIN activity a ON a.card = c.id
WHERE a.kind = 'kernel';

CREATE VIEW launches AS
SELECT c.run, c.gpu, a.name AS kernel, l.start_ns / 1e9 AS start_s, l.time_ns / 1e9 AS time_s,
       l.stream, s.grid, s.block, l.id AS launch, s.shared_bytes, s.registers
FROM card c
CROSS JOIN launch l ON l.id BETWEEN c.first_launch AND c.last_launch
CROSS JOIN shape s ON s.id = l.shape
CROSS JOIN activity a ON a.id = s.activity AND a.card = c.id
WHERE a.kind = 'kernel';

CREATE VIEW kernel_counters AS
SELECT c.run, c.gpu, a.name AS kernel, n.name AS counter, sum(v.value) AS value
FROM card c
JOIN activity a ON a.card = c.id
JOIN part p ON p.activity = a.id
JOIN part_count v ON v.part = p.id
JOIN counter n ON n.id = v.counter
WHERE a.kind = 'kernel'
GROUP BY c.run, a.id, n.id
UNION ALL
SELECT c.run, c.gpu, o.workload, n.name, v.value
FROM run r
JOIN card c ON c.run = r.id
JOIN observation o ON o.card = c.id
JOIN observation_count v ON v.observation = o.id
JOIN counter n ON n.id = v.counter
WHERE r.origin = 'table';

CREATE VIEW power_samples AS
SELECT c.run, c.gpu AS source, p.t_s, p.power_w,
       coalesce(c.counter_source NOT IN (SELECT name FROM counter_sources WHERE NOT draws_power), 0)
           AND coalesce((SELECT end_s > p.t_s - p.time_s / 2 FROM counting_interval
                         WHERE card = c.id AND start_s < p.t_s + p.time_s / 2
                         ORDER BY start_s DESC LIMIT 1),
                        NOT EXISTS (SELECT 1 FROM counting_interval WHERE card = c.id))
           AS counters_on,
       p.time_s, c.scope
FROM card c JOIN power_sample p ON p.card = c.id
UNION ALL
SELECT s.run, s.name, p.t_s, p.power_w, s.counters_on, p.time_ns / 1e9, s.scope
FROM log_source s JOIN log_power p ON p.source = s.id
UNION ALL
SELECT a.run, s.name, p.t_s + t.shift_s, p.power_w, a.energy_j IS NULL, p.time_ns / 1e9, a.scope
FROM attachment a
JOIN run r ON r.id = a.run
JOIN attached_source t ON t.attachment = a.id
JOIN log_source s ON s.id = t.source
JOIN log_power p ON p.source = s.id AND p.t_s + t.shift_s BETWEEN 0 AND r.time_s;

CREATE VIEW bursts AS
SELECT c.run, c.gpu, i.start_s, i.on_s, i.off_s, i.end_s
FROM card c JOIN counting_interval i ON i.card = c.id;

CREATE VIEW gaps AS
SELECT c.run, c.gpu, g.start_s, g.time_s, g.reason
FROM card c JOIN gap g ON g.card = c.id;

CREATE VIEW measurements AS
SELECT c.device, o.workload_group, o.workload, o.core_mhz, o.mem_mhz, o.time_s, o.power_w,
       o.power_w * o.time_s AS energy_j, coalesce(t.scope, c.scope) AS scope, o.temperature_c,
       o.capped, c.run
FROM run r JOIN card c ON c.run = r.id JOIN observation o ON o.card = c.id
LEFT JOIN attachment t ON t.id = o.attachment
WHERE r.origin = 'table' OR o.power_w IS NOT NULL;

CREATE VIEW models AS SELECT name AS model, device, counter_source, scope, document FROM model;

CREATE VIEW coefficients AS
SELECT m.name AS model, c.term, c.value, c.value_lo, c.value_hi, c.unit
FROM model m JOIN coefficient c ON c.model = m.id;

CREATE VIEW residuals AS
SELECT m.name AS model, o.workload, o.core_mhz, o.mem_mhz, o.power_w AS measured_w, r.predicted_w,
       r.held_out_w
FROM model m JOIN residual r ON r.model = m.id JOIN observation o ON o.id = r.observation;

CREATE VIEW predictions AS
SELECT f.run, c.gpu, m.name AS model, p.kind, p.kernel, p.quality, p.launches, p.core_mhz,
       p.mem_mhz, p.time_s, p.power_w, p.power_lo_w, p.power_hi_w,
       p.energy_j, p.energy_lo_j, p.energy_hi_j, m.scope, f.clocks, f.id AS forecast,
       p.signals, p.time_lo_s, p.time_hi_s
FROM forecast f
JOIN prediction p ON p.forecast = f.id
JOIN model m ON m.id = p.model
JOIN card c ON c.id = p.card;

CREATE VIEW latest_predictions AS
SELECT * FROM predictions WHERE forecast = (SELECT max(id) FROM forecast WHERE clocks = 'as run');
