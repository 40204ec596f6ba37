-- A stretch may begin a little in the past, so that the time that leasing takes is not lost.
INSERT INTO outbox.rate_limit AS l (provider, next_free) VALUES ($1, clock_timestamp() + make_interval(secs => $2))
ON CONFLICT (provider) DO UPDATE
SET next_free = greatest(l.next_free, clock_timestamp() - interval '40 ms') + make_interval(secs => $2)
RETURNING date_part('epoch', l.next_free - clock_timestamp()) - $2
