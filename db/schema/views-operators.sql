-- The views of PyTorch operators and modules. Each migration drops and recreates them.

-- A run's rows add up to it. An energy is NULL if a part of it is unknown.
CREATE VIEW operators AS
SELECT c.run, c.gpu, l.kind, l.operator, l.pass, l.root, l.module, l.source,
       CAST(round(sum(l.launches)) AS INTEGER) AS launches, sum(l.time_s) AS time_s,
       iif(count(p.energy_j) = count(*), sum(p.energy_j), NULL) AS energy_j
FROM card c
JOIN label l ON l.card = c.id
LEFT JOIN label_prediction p ON p.label = l.id
     AND p.forecast = (SELECT max(id) FROM forecast WHERE run = c.run AND clocks = 'as run')
GROUP BY c.run, c.gpu, l.kind, l.operator, l.pass, l.root, l.module, l.source;

-- Each module has a row, as has each that contains it. energy_j is that of its own operators, and
-- adds up to the run; total_energy_j includes its submodules.
CREATE VIEW modules AS
WITH RECURSIVE ancestor (run, gpu, kind, root, module, is_own, launches, time_s, energy_j) AS (
    SELECT run, gpu, iif(kind <> 'operator', kind, iif(root IS NULL, 'no module', 'module')), root,
           module, 1, sum(launches), sum(time_s), iif(count(energy_j) = count(*), sum(energy_j), NULL)
    FROM operators GROUP BY 1, 2, 3, 4, 5
    UNION ALL
    -- The inner rtrim removes the last name, and the outer one the dot before it.
    SELECT run, gpu, kind, root, nullif(rtrim(rtrim(module, replace(module, '.', '')), '.'), ''), 0,
           launches, time_s, energy_j
    FROM ancestor WHERE module NOT NULL)
SELECT run, gpu, kind, root, module,
       iif(root IS NULL, NULL, coalesce(length(module) - length(replace(module, '.', '')) + 1, 0))
           AS depth,
       sum(launches * is_own) AS launches, sum(time_s * is_own) AS time_s,
       sum(iif(is_own, energy_j, 0)) * nullif(NOT max(is_own AND energy_j IS NULL), 0) AS energy_j,
       sum(time_s) AS total_time_s,
       iif(count(energy_j) = count(*), sum(energy_j), NULL) AS total_energy_j
FROM ancestor GROUP BY run, gpu, kind, root, module;
