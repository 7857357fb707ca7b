-- The totals of long runs, and NVTX ranges.

-- Launches of an activity that started in a period, and have no row in launch.
CREATE TABLE launch_total (
    activity  INTEGER NOT NULL REFERENCES activity,
    start_ns  INTEGER NOT NULL,  -- of the period, since the run began
    period_ns INTEGER NOT NULL,
    launches  INTEGER NOT NULL,
    time_ns   INTEGER NOT NULL,
    PRIMARY KEY (activity, start_ns, period_ns)
) WITHOUT ROWID;

CREATE TABLE nvtx_range (
    id    INTEGER PRIMARY KEY,
    card  INTEGER NOT NULL REFERENCES card,
    name  TEXT NOT NULL,
    path  TEXT NOT NULL,
    depth INTEGER NOT NULL,
    count INTEGER NOT NULL
);
CREATE INDEX nvtx_range_by_card ON nvtx_range (card);

-- One instance of a range, on the card. Those of a frequent range are a random sample.
CREATE TABLE instance (
    id         INTEGER PRIMARY KEY,
    nvtx_range INTEGER NOT NULL REFERENCES nvtx_range,
    weight     INTEGER NOT NULL,  -- how many it stands for
    start_s    REAL NOT NULL,
    time_s     REAL NOT NULL,
    launches   REAL NOT NULL,
    core_mhz   REAL,
    mem_mhz    REAL,
    capped     INTEGER NOT NULL,
    doubt      REAL               -- as an activity's
);
CREATE INDEX instance_by_range ON instance (nvtx_range);

CREATE TABLE instance_count (
    instance INTEGER NOT NULL REFERENCES instance,
    counter  INTEGER NOT NULL REFERENCES counter,
    value    REAL NOT NULL,
    PRIMARY KEY (instance, counter)
) WITHOUT ROWID;

CREATE TABLE range_prediction (
    forecast    INTEGER NOT NULL REFERENCES forecast ON DELETE CASCADE,
    nvtx_range  INTEGER NOT NULL REFERENCES nvtx_range,
    quality     TEXT,
    power_w     REAL,
    median_j    REAL,
    p05_j       REAL,
    p95_j       REAL,
    sd_j        REAL,
    energy_j    REAL,
    energy_lo_j REAL,
    energy_hi_j REAL,
    PRIMARY KEY (forecast, nvtx_range)
) WITHOUT ROWID;
