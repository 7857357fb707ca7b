-- More inputs of the thermal model.

ALTER TABLE temperature_sample ADD COLUMN fan_percent REAL;
-- The core of the machine's hottest other GPU.
ALTER TABLE temperature_sample ADD COLUMN neighbour_c REAL;

-- The span of a declared window in its run, which pairs its temperatures with its workload.
ALTER TABLE observation ADD COLUMN start_s REAL;
ALTER TABLE observation ADD COLUMN end_s REAL;
