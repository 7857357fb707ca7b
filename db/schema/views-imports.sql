-- The views of imports. Each migration drops and recreates them.

CREATE VIEW launch_counters AS
SELECT c.run, c.gpu, v.launch, a.name AS kernel, n.name AS counter, v.value
FROM card c
CROSS JOIN launch_count v ON v.launch BETWEEN c.first_launch AND c.last_launch
CROSS JOIN launch l ON l.id = v.launch
CROSS JOIN shape s ON s.id = l.shape
CROSS JOIN activity a ON a.id = s.activity AND a.card = c.id
JOIN counter n ON n.id = v.counter;

CREATE VIEW log_sources AS
SELECT run, name AS source, device, scope, CASE WHEN NOT counters_on THEN energy_j END AS energy_j,
       is_chosen, counters_on
FROM log_source;

CREATE VIEW counter_samples AS
SELECT s.run, s.name AS source, v.sample, v.t_s, n.name AS counter, v.value
FROM log_source s JOIN log_count v ON v.source = s.id JOIN counter n ON n.id = v.counter;

CREATE VIEW attachments AS
SELECT a.run, a.scope, a.energy_j, s.run AS log, s.name AS source, t.offset_s, t.correlation
FROM attachment a
JOIN attached_source t ON t.attachment = a.id
JOIN log_source s ON s.id = t.source;
