-- Run ids that are never reused, and GPUs that were shared with another process.

-- AUTOINCREMENT keeps a deleted run's id from naming a later run. It does not change the stored
-- rows, so the statement is edited in place, as SQLite's ALTER TABLE manual describes. Recreating
-- the table would lose the columns and indexes that a user has added.
PRAGMA writable_schema = ON;
UPDATE sqlite_master SET sql = replace(sql, 'PRIMARY KEY,', 'PRIMARY KEY AUTOINCREMENT,')
WHERE type = 'table' AND name = 'run';
PRAGMA writable_schema = RESET;
INSERT INTO sqlite_sequence (name, seq) SELECT 'run', id FROM run ORDER BY id DESC LIMIT 1;

-- Seconds of the run's launches in which another process also used the GPU; NULL if there are none.
ALTER TABLE card ADD COLUMN shared_s REAL;

-- Earlier versions have that time only in a note, rounded to 0.01 s.
UPDATE card SET shared_s = (
    SELECT max(0.005, CAST(substr(text, instr(text, ' during ') + 8) AS REAL)) FROM note
    WHERE run = card.run AND instr(text, 'another process worked on ' || card.gpu || ' during ') = 1);
