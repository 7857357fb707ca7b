-- The kernels of NVTX ranges, the counts of launch configurations, and counts of work.

-- These are NULL for an imported profile, and for a run that an earlier version stored.
ALTER TABLE shape ADD COLUMN launches INTEGER;
ALTER TABLE shape ADD COLUMN shared_bytes INTEGER;  -- static and dynamic, per block
ALTER TABLE shape ADD COLUMN registers INTEGER;     -- per thread

-- The launches of a part that have one shape and similar durations. The slices of a part add up to
-- it. Idle and unattributed time have one slice for each part, with no shape.
CREATE TABLE slice (
    id          INTEGER PRIMARY KEY,
    part        INTEGER NOT NULL REFERENCES part,
    shape       INTEGER REFERENCES shape,
    time_s      REAL NOT NULL,
    uncertainty REAL  -- as activity.doubt
);
CREATE INDEX slice_by_part ON slice (part);

-- The only slice of a part has no rows here, since its counts are the part's.
CREATE TABLE slice_count (
    slice   INTEGER NOT NULL REFERENCES slice,
    counter INTEGER NOT NULL REFERENCES counter,
    value   REAL NOT NULL,
    PRIMARY KEY (slice, counter)
) WITHOUT ROWID;

-- The share of a slice in all instances of a range, nested ranges included.
CREATE TABLE range_slice (
    nvtx_range     INTEGER NOT NULL REFERENCES nvtx_range,
    slice          INTEGER NOT NULL REFERENCES slice,
    launches       REAL NOT NULL,
    time_s         REAL NOT NULL,
    count_fraction REAL NOT NULL,  -- of the slice's counts
    PRIMARY KEY (nvtx_range, slice)
) WITHOUT ROWID;

CREATE TABLE range_kernel_prediction (
    forecast   INTEGER NOT NULL REFERENCES forecast ON DELETE CASCADE,
    nvtx_range INTEGER NOT NULL REFERENCES nvtx_range,
    activity   INTEGER NOT NULL REFERENCES activity,
    energy_j   REAL,
    PRIMARY KEY (forecast, nvtx_range, activity)
) WITHOUT ROWID;

-- The sum of the instances' NVTX payloads; NULL unless each instance has one.
ALTER TABLE nvtx_range ADD COLUMN work REAL;
-- A process's instances are counted on each GPU that it used. Count and work, multiplied by this,
-- add up over the run's GPUs.
ALTER TABLE nvtx_range ADD COLUMN gpu_fraction REAL;

ALTER TABLE instance ADD COLUMN end_s REAL;
ALTER TABLE instance ADD COLUMN work REAL;

-- The 90% interval of a time that is predicted for other clocks or another GPU.
ALTER TABLE prediction ADD COLUMN time_lo_s REAL;
ALTER TABLE prediction ADD COLUMN time_hi_s REAL;
