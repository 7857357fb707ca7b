-- A recording's metered energy, and its split by kernel, range, process and job. Half-widths are
-- of 90% intervals.

-- The meter's energy less that of recording. measured_energy_j repeats it if it is precise enough.
ALTER TABLE card ADD COLUMN metered_j REAL;
ALTER TABLE card ADD COLUMN metered_half_width_j REAL;
-- The counters' power at the highest clock; NULL if they drew none.
ALTER TABLE card ADD COLUMN counting_w REAL;
ALTER TABLE card ADD COLUMN counting_half_width_w REAL;
-- The device of the model that split metered_j among the activities; NULL if none has.
ALTER TABLE card ADD COLUMN split_by TEXT;
-- The counters' estimated part of power_w; NULL if they were off.
ALTER TABLE power_sample ADD COLUMN counting_w REAL;

-- The activity's part of card.metered_j, and its time without that of concurrent launches.
ALTER TABLE activity ADD COLUMN metered_j REAL;
ALTER TABLE activity ADD COLUMN metered_half_width_j REAL;
ALTER TABLE activity ADD COLUMN metered_s REAL;

-- As for a GPU.
ALTER TABLE nvtx_range ADD COLUMN metered_j REAL;
ALTER TABLE nvtx_range ADD COLUMN metered_half_width_j REAL;
ALTER TABLE nvtx_range ADD COLUMN measured_energy_j REAL;

-- A process's energy above idle.
CREATE TABLE process_energy (
    card         INTEGER NOT NULL REFERENCES card,
    pid          INTEGER NOT NULL,
    is_own       INTEGER NOT NULL,  -- it belongs to the recorded program or the monitored job
    busy_s       REAL NOT NULL,
    energy_j     REAL NOT NULL,
    half_width_j REAL NOT NULL,
    PRIMARY KEY (card, pid)
) WITHOUT ROWID;

-- An interval in which one set of processes used the GPU. A GPU's rows add up to its energy.
CREATE TABLE gpu_segment (
    card             INTEGER NOT NULL REFERENCES card,
    start_s          REAL NOT NULL,
    end_s            REAL NOT NULL,
    energy_j         REAL NOT NULL,
    idle_j           REAL NOT NULL,
    busy_s           REAL NOT NULL,
    own_j            REAL NOT NULL,  -- above idle
    own_half_width_j REAL NOT NULL,
    own_idle_j       REAL NOT NULL,  -- in proportion to own_busy_s; all of idle_j if busy_s is 0
    own_busy_s       REAL NOT NULL,
    PRIMARY KEY (card, start_s)
) WITHOUT ROWID;

ALTER TABLE job_run ADD COLUMN user TEXT;
ALTER TABLE job_run ADD COLUMN account TEXT;
