-- The PyTorch operators and modules of a run's slices.

-- What a program was executing. Only the kind 'operator' has the text columns.
CREATE TABLE label (
    id         INTEGER PRIMARY KEY,
    card       INTEGER NOT NULL REFERENCES card,
    kind       TEXT NOT NULL,  -- operator, unlabelled, idle or unattributed
    operator   TEXT,
    pass       TEXT,           -- forward or backward
    root       TEXT,           -- the class of the outermost module or the optimizer, or a region
    module     TEXT,           -- the path within the root; NULL for the root itself
    source     TEXT,           -- file:line
    range_path TEXT,           -- of the innermost NVTX range that was open
    launches   REAL,
    time_s     REAL
);
CREATE INDEX label_by_card ON label (card);

-- Proportions of labels, which slices can share.
CREATE TABLE label_mix (
    id   INTEGER PRIMARY KEY,
    card INTEGER NOT NULL REFERENCES card
);
CREATE INDEX label_mix_by_card ON label_mix (card);

-- Each fraction adds up to 1 in a mix.
CREATE TABLE mix_label (
    mix             INTEGER NOT NULL REFERENCES label_mix,
    label           INTEGER NOT NULL REFERENCES label,
    time_fraction   REAL NOT NULL,
    launch_fraction REAL NOT NULL,
    PRIMARY KEY (mix, label)
) WITHOUT ROWID;

-- A GPU that has labels has a row for each of its slices.
CREATE TABLE slice_mix (
    slice    INTEGER NOT NULL REFERENCES slice,
    mix      INTEGER NOT NULL REFERENCES label_mix,
    launches REAL NOT NULL,
    PRIMARY KEY (mix, slice)
) WITHOUT ROWID;

CREATE TABLE label_prediction (
    forecast INTEGER NOT NULL REFERENCES forecast ON DELETE CASCADE,
    label    INTEGER NOT NULL REFERENCES label,
    energy_j REAL,
    PRIMARY KEY (forecast, label)
) WITHOUT ROWID;
