WITH old AS (
    DELETE FROM outbox.tally WHERE minute > 'epoch' AND minute < now() - interval '25 hours' RETURNING *
)
INSERT INTO outbox.tally AS t (minute, provider, status, replica, entered, exited, total_seconds)
SELECT 'epoch', provider, status, '', sum(entered), sum(exited), sum(total_seconds) FROM old GROUP BY provider, status
ON CONFLICT (minute, provider, status, replica) DO UPDATE
SET entered = t.entered + excluded.entered, exited = t.exited + excluded.exited,
    total_seconds = t.total_seconds + excluded.total_seconds
