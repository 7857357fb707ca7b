-- Deletes the runs in temp.deleted_run, and every row that depends on them. Foreign keys are off,
-- so each dependent table is listed. The temporary tables hold ids.

-- A capture's secondary counter tracks are runs of their own.
INSERT OR IGNORE INTO deleted_run (id)
SELECT t.id FROM run r JOIN run t ON t.identity > r.identity || ' track '
                                 AND t.identity < r.identity || ' track:'
                                 AND t.identity GLOB '* track [0-9]'
WHERE r.id IN deleted_run;

CREATE TEMP TABLE deleted_gpu AS SELECT id FROM card WHERE run IN deleted_run;
CREATE TEMP TABLE deleted_activity AS SELECT id FROM activity WHERE card IN deleted_gpu;
CREATE TEMP TABLE deleted_source AS SELECT id FROM log_source WHERE run IN deleted_run;
CREATE TEMP TABLE deleted_attachment AS
SELECT id FROM attachment WHERE run IN deleted_run
UNION SELECT attachment FROM attached_source WHERE source IN deleted_source;
CREATE TEMP TABLE deleted_observation AS
SELECT id FROM observation WHERE card IN deleted_gpu OR attachment IN deleted_attachment;

-- Models stay. db/delete_runs.c reads these two tables afterwards.
CREATE TEMP TABLE deleted_workload AS
SELECT DISTINCT c.device, o.workload FROM observation o JOIN card c ON c.id = o.card
WHERE o.id IN deleted_observation;
CREATE TEMP TABLE affected_model AS
SELECT DISTINCT r.model FROM residual r JOIN observation o ON o.id = r.observation
JOIN card c ON c.id = o.card
WHERE o.id IN deleted_observation
   OR NOT o.counted AND (c.device, o.workload) IN (
       SELECT pc.device, p.workload FROM observation p JOIN card pc ON pc.id = p.card
       WHERE p.counted AND p.id IN deleted_observation);

-- Sweeps. A trial, scenario or sweep is deleted with its last run.
CREATE TEMP TABLE affected_trial AS
SELECT t.id AS trial, t.scenario, s.sweep FROM trial t JOIN scenario s ON s.id = t.scenario
WHERE t.id IN (SELECT trial FROM trial_run WHERE run IN deleted_run);
DELETE FROM trial_run WHERE run IN deleted_run;
CREATE TEMP TABLE remaining_trial AS
SELECT t.id AS trial, t.scenario, s.sweep FROM trial t JOIN scenario s ON s.id = t.scenario
WHERE t.id IN (SELECT trial FROM trial_run);
UPDATE sweep SET complete = 0 WHERE id IN (
    SELECT sweep FROM affected_trial WHERE trial NOT IN (SELECT trial FROM remaining_trial));
DELETE FROM sweep
WHERE id IN (SELECT sweep FROM affected_trial EXCEPT SELECT sweep FROM remaining_trial);
DELETE FROM scenario WHERE sweep NOT IN (SELECT id FROM sweep)
   OR id IN (SELECT scenario FROM affected_trial EXCEPT SELECT scenario FROM remaining_trial);
DELETE FROM trial WHERE scenario NOT IN (SELECT id FROM scenario)
   OR id IN (SELECT trial FROM affected_trial EXCEPT SELECT trial FROM remaining_trial);
DELETE FROM parameter WHERE scenario NOT IN (SELECT id FROM scenario);

-- Predictions.
DELETE FROM prediction WHERE forecast IN (SELECT id FROM forecast WHERE run IN deleted_run);
DELETE FROM range_prediction WHERE forecast IN (SELECT id FROM forecast WHERE run IN deleted_run);
DELETE FROM range_kernel_prediction
WHERE forecast IN (SELECT id FROM forecast WHERE run IN deleted_run);
DELETE FROM label_prediction WHERE forecast IN (SELECT id FROM forecast WHERE run IN deleted_run);
DELETE FROM forecast WHERE run IN deleted_run;

-- Measurements and logs.
DELETE FROM residual WHERE observation IN deleted_observation;
DELETE FROM observation_count WHERE observation IN deleted_observation;
DELETE FROM observation WHERE id IN deleted_observation;
DELETE FROM benchmark_result WHERE card IN deleted_gpu;
UPDATE benchmark_result SET energy_j = NULL, energy_from = NULL, scope = NULL, attachment = NULL
WHERE attachment IN deleted_attachment;
DELETE FROM attached_source WHERE attachment IN deleted_attachment;
DELETE FROM attachment WHERE id IN deleted_attachment;
DELETE FROM log_power WHERE source IN deleted_source;
DELETE FROM log_temperature WHERE source IN deleted_source;
DELETE FROM log_count WHERE source IN deleted_source;
DELETE FROM log_source WHERE id IN deleted_source;

-- Launches. The id range of a profile's GPU can include other GPUs' launches, so the shape decides.
CREATE TEMP TABLE deleted_launch AS
SELECT l.id FROM card c CROSS JOIN launch l ON l.id BETWEEN c.first_launch AND c.last_launch
WHERE c.id IN deleted_gpu AND l.shape IN (SELECT id FROM shape WHERE activity IN deleted_activity);
DELETE FROM launch_count WHERE launch IN deleted_launch;
DELETE FROM launch WHERE id IN deleted_launch;
DELETE FROM launch_total WHERE activity IN deleted_activity;
DELETE FROM shape WHERE activity IN deleted_activity;

-- Kernels and NVTX ranges.
CREATE TEMP TABLE deleted_slice AS
SELECT s.id FROM part p JOIN slice s ON s.part = p.id WHERE p.activity IN deleted_activity;
DELETE FROM range_slice WHERE nvtx_range IN (SELECT id FROM nvtx_range WHERE card IN deleted_gpu);
DELETE FROM slice_mix WHERE mix IN (SELECT id FROM label_mix WHERE card IN deleted_gpu);
DELETE FROM mix_label WHERE mix IN (SELECT id FROM label_mix WHERE card IN deleted_gpu);
DELETE FROM label_mix WHERE card IN deleted_gpu;
DELETE FROM label WHERE card IN deleted_gpu;
DELETE FROM slice_count WHERE slice IN deleted_slice;
DELETE FROM slice WHERE id IN deleted_slice;
DELETE FROM part_period WHERE part IN (SELECT id FROM part WHERE activity IN deleted_activity);
DELETE FROM part_count WHERE part IN (SELECT id FROM part WHERE activity IN deleted_activity);
DELETE FROM part WHERE activity IN deleted_activity;
DELETE FROM activity WHERE id IN deleted_activity;
DELETE FROM instance_count WHERE instance IN (
    SELECT i.id FROM nvtx_range r JOIN instance i ON i.nvtx_range = r.id WHERE r.card IN deleted_gpu);
DELETE FROM instance WHERE nvtx_range IN (SELECT id FROM nvtx_range WHERE card IN deleted_gpu);
DELETE FROM nvtx_range WHERE card IN deleted_gpu;

DELETE FROM power_sample WHERE card IN deleted_gpu;
DELETE FROM period_count WHERE period IN (SELECT id FROM period WHERE card IN deleted_gpu);
DELETE FROM period WHERE card IN deleted_gpu;
DELETE FROM temperature_sample WHERE card IN deleted_gpu;
DELETE FROM counting_interval WHERE card IN deleted_gpu;
DELETE FROM gap WHERE card IN deleted_gpu;
DELETE FROM process_energy WHERE card IN deleted_gpu;
DELETE FROM gpu_segment WHERE card IN deleted_gpu;
DELETE FROM monitored_card WHERE card IN deleted_gpu;
DELETE FROM card WHERE id IN deleted_gpu;
DELETE FROM job_run WHERE run IN deleted_run;
DELETE FROM note WHERE run IN deleted_run;
DELETE FROM run WHERE id IN deleted_run;

-- A counter's name can be a column name from the user's file.
DELETE FROM counter WHERE id NOT IN (
    SELECT counter FROM part_count UNION SELECT counter FROM observation_count
    UNION SELECT counter FROM launch_count UNION SELECT counter FROM log_count
    UNION SELECT counter FROM period_count UNION SELECT counter FROM instance_count);
