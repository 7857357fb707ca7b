-- The view of temperatures. Each migration drops and recreates it.

CREATE VIEW temperature_samples AS
SELECT c.run, c.gpu AS source, t.t_s, t.core_c, t.memory_c, t.fan_percent, t.neighbour_c
FROM card c JOIN temperature_sample t ON t.card = c.id
UNION ALL
SELECT s.run, s.name, t.t_s, t.core_c, t.memory_c, NULL, NULL
FROM log_source s JOIN log_temperature t ON t.source = s.id;
