SELECT array_agg(id) FILTER (WHERE restored), array_agg(id) FILTER (WHERE NOT restored)
FROM (SELECT id, restored FROM outbox.state_open WHERE provider = $1 AND write_back_at <= now()
      ORDER BY write_back_at LIMIT $2) due
