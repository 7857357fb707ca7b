-- Temperatures, and the signals that a prediction used.

-- A reading holds until the next one. A recording stores each change, and one reading a second.
CREATE TABLE temperature_sample (
    card     INTEGER NOT NULL REFERENCES card,
    t_s      REAL NOT NULL,
    core_c   REAL,
    memory_c REAL,
    PRIMARY KEY (card, t_s)
) WITHOUT ROWID;

CREATE TABLE log_temperature (
    source   INTEGER NOT NULL REFERENCES log_source,
    sample   INTEGER NOT NULL,
    t_s      REAL,
    core_c   REAL,
    memory_c REAL,
    PRIMARY KEY (source, sample)
) WITHOUT ROWID;

-- The time of a part in each period of card.period_s, counted from the start of the run.
CREATE TABLE part_period (
    part     INTEGER NOT NULL REFERENCES part,
    position INTEGER NOT NULL,
    time_s   REAL NOT NULL,
    PRIMARY KEY (part, position)
) WITHOUT ROWID;

-- The GPU's counts in those periods. A count that some of the period lacks has no row.
CREATE TABLE period (
    id       INTEGER PRIMARY KEY,
    card     INTEGER NOT NULL REFERENCES card,
    position INTEGER NOT NULL
);
CREATE INDEX period_by_card ON period (card);

CREATE TABLE period_count (
    period  INTEGER NOT NULL REFERENCES period,
    counter INTEGER NOT NULL REFERENCES counter,
    value   REAL NOT NULL,
    PRIMARY KEY (period, counter)
) WITHOUT ROWID;

ALTER TABLE card ADD COLUMN period_s REAL;
-- The GPU's calibration file at the time of the recording; NULL if it had none.
ALTER TABLE card ADD COLUMN thermal_calibration TEXT;

ALTER TABLE prediction ADD COLUMN signals TEXT NOT NULL DEFAULT 'counters';
