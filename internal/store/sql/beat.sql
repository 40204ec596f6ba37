INSERT INTO outbox.replica (id, version, providers, open_breakers) VALUES ($1, $2, $3, coalesce($4::text[], '{}'))
ON CONFLICT (id) DO UPDATE SET seen_at = clock_timestamp(), open_breakers = excluded.open_breakers
RETURNING now(),
          ARRAY(SELECT name FROM outbox.provider WHERE paused),
          ARRAY(SELECT name FROM unnest($3::text[]) name
                WHERE (SELECT min(write_back_at) FROM outbox.state_open WHERE provider = name) <= now()),
          ARRAY(SELECT name FROM unnest($4::text[]) name
                WHERE EXISTS (SELECT FROM outbox.replica r WHERE r.id <> $1 AND r.seen_at > now() - $5::interval
                                AND name = ANY (r.providers) AND name <> ALL (r.open_breakers))),
          EXISTS (SELECT FROM outbox.replica r WHERE r.id <> $1 AND r.seen_at <= now() - $5::interval)
