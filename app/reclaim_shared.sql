-- Attribution leaves the time in which another process used the GPU unattributed. This moves the
-- program's own part of it to its kernels, on the GPU ?1: by the time of their launches there, and
-- by their power elsewhere in the run.
WITH own AS MATERIALIZED (
    SELECT u.id AS unattributed, min(u.metered_j, s.energy_j) AS energy_j,
           min(u.metered_s, s.busy_s) AS time_s, s.half_width_j
    FROM activity u,
         (SELECT sum(own_j + own_idle_j * busy_s / (end_s - start_s)) AS energy_j,
                 sum(own_busy_s) AS busy_s, sum(own_half_width_j) AS half_width_j
          FROM gpu_segment WHERE card = ?1 AND own_busy_s < busy_s) s
    WHERE u.card = ?1 AND u.kind = 'unattributed' AND s.energy_j > 0),
dropped AS (
    SELECT id, max(0, time_s - metered_s) AS time_s,
           coalesce(metered_j / metered_s, sum(metered_j) OVER () / sum(metered_s) OVER (), 1)
               AS power_w
    FROM activity WHERE card = ?1 AND name NOT NULL),
kernel_share AS MATERIALIZED (
    SELECT id, time_s / sum(time_s) OVER () AS time_fraction,
           time_s * power_w / sum(time_s * power_w) OVER () AS energy_fraction
    FROM dropped WHERE time_s * power_w > 0),
share AS (
    SELECT * FROM kernel_share
    UNION ALL SELECT unattributed, -1, -1 FROM own WHERE EXISTS (SELECT 1 FROM kernel_share))
UPDATE activity SET
    metered_j = metered_j + s.energy_fraction * own.energy_j,
    metered_s = metered_s + s.time_fraction * own.time_s,
    -- Counters do not separate the kernels there, so each may be 30% off its share.
    metered_half_width_j = metered_half_width_j + abs(s.energy_fraction) *
        (own.half_width_j + 0.3 * (1 - abs(s.energy_fraction)) * own.energy_j)
FROM share s, own WHERE s.id = activity.id
