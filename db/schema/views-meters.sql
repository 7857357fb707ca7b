-- The views of meters. Each migration drops and recreates them.

-- Scopes overlap, so a run's rows do not add up.
CREATE VIEW run_energies AS
SELECT run, scope, sum(measured_energy_j) AS energy_j, 'own' AS meter
FROM card GROUP BY run, scope HAVING count(measured_energy_j) = count(*)
UNION ALL
SELECT run, scope, energy_j, 'outside' FROM attachment WHERE energy_j NOT NULL;
