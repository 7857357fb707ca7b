-- The views of sweeps. Each migration drops and recreates them.

CREATE VIEW sweeps AS
SELECT id AS sweep, name, command, host_power_w, complete FROM sweep;

-- Untraced work, such as in a container, is detected as a rise in power.
CREATE VIEW idle_runs AS
SELECT id AS run FROM run r
WHERE (SELECT min(c.first_launch NOT NULL
                  AND NOT EXISTS (SELECT 1 FROM activity WHERE card = c.id AND kind <> 'idle')
                  AND NOT EXISTS (SELECT 1 FROM power_sample WHERE card = c.id AND power_w > 1.5 *
                      (SELECT power_w FROM power_sample WHERE card = c.id AND power_w NOT NULL
                       ORDER BY rowid LIMIT 1)))
       FROM card c WHERE c.run = r.id);

-- If no GPU was active, energy_j comes from a host meter or from the sweep's host_power_w.
CREATE VIEW sweep_runs AS
SELECT sweep, scenario, repeat, run, exit_status, device, time_s,
       iif(is_host_run, coalesce(host_energy_j, host_power_w * time_s), gpu_energy_j) AS energy_j,
       CASE WHEN is_host_run AND host_energy_j NOT NULL THEN 'measured'
            WHEN is_host_run THEN iif(host_power_w NOT NULL, 'stated', NULL)
            WHEN measured_energy_j NOT NULL THEN 'measured'
            WHEN gpu_energy_j NOT NULL THEN 'predicted' END AS energy_from,
       iif(is_host_run, coalesce(host_scope, iif(host_power_w NOT NULL, 'host', NULL)), scope) AS scope
FROM (SELECT s.sweep, s.label AS scenario, t.repeat, r.run, t.exit_status, r.device, r.time_s,
             w.host_power_w, r.scope, r.measured_energy_j,
             h.energy_j AS host_energy_j, h.scope AS host_scope,
             coalesce(r.measured_energy_j, r.predicted_energy_j) AS gpu_energy_j,
             EXISTS (SELECT 1 FROM idle_runs WHERE run = r.run) OR r.measured_energy_j IS NULL
                 AND NOT EXISTS (SELECT 1 FROM card WHERE run = r.run AND gpu NOT NULL) AS is_host_run
      FROM trial_run l
      JOIN trial t ON t.id = l.trial
      JOIN scenario s ON s.id = t.scenario
      JOIN sweep w ON w.id = s.sweep
      JOIN runs r ON r.run = l.run
      LEFT JOIN attachment h ON h.id = (
          SELECT max(id) FROM attachment
          WHERE run = l.run AND scope IN ('package', 'machine') AND energy_j NOT NULL));

CREATE VIEW parameters AS
SELECT s.sweep, l.run, p.name, p.value, p.number
FROM trial_run l
JOIN trial t ON t.id = l.trial
JOIN scenario s ON s.id = t.scenario
JOIN parameter p ON p.scenario = s.id;
