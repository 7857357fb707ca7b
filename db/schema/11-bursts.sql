-- Recording in bursts.

-- An interval in which the GPU's counters drew power, in seconds since the run began. The power
-- rises between start_s and on_s, and falls between off_s and end_s. Times are clipped to the run.
-- A GPU whose counter source draws power, and that has no row, counted throughout.
CREATE TABLE counting_interval (
    card    INTEGER NOT NULL REFERENCES card,
    start_s REAL NOT NULL,
    on_s    REAL NOT NULL,
    off_s   REAL NOT NULL,
    end_s   REAL NOT NULL,
    PRIMARY KEY (card, start_s)
) WITHOUT ROWID;

-- The fraction of activity.launches that was traced. The others are estimated.
ALTER TABLE activity ADD COLUMN traced_fraction REAL NOT NULL DEFAULT 1;
ALTER TABLE launch_total ADD COLUMN is_estimated INTEGER NOT NULL DEFAULT 0;

-- The idle time that tracing added to the run. The GPU's parts add up to the run without it.
ALTER TABLE card ADD COLUMN tracer_delay_s REAL NOT NULL DEFAULT 0;
