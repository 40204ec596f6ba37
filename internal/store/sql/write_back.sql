-- Templates for the statements of a write-back. In each, $1 is the provider. They pass ids on in two
-- settings that last for the transaction: outbox.changes has those to write, and outbox.unmatched
-- those that no statement has matched yet.

{{define "changes"}}changes AS NOT MATERIALIZED (SELECT {{.Columns}}
    FROM unnest(current_setting('outbox.changes')::bigint[]) changed (changed_id),
         LATERAL (SELECT * FROM outbox.reservations WHERE id = changed_id LIMIT 1) r
    WHERE r.provider = $1)
{{end}}

-- The service's own WITH queries join ours, since only those at the top may change data.
{{define "with"}}WITH {{.Recursive}} {{template "changes" .}}{{if .With}}, {{.With}}{{end}}
{{end}}

{{define "plain"}}{{template "with" .}}{{.SQL}}{{end}}

{{define "returning"}}{{template "with" .}}, outbox_written AS ({{.SQL}}
)
SELECT set_config('outbox.unmatched', coalesce(array_agg(u.id), '{}')::text, true) IS NULL,
       (SELECT count(*) FROM outbox_written) -- a SELECT runs only as far as it is read
FROM unnest(current_setting('outbox.unmatched')::bigint[]) u (id)
WHERE (SELECT key FROM outbox.reservation r WHERE r.id = u.id) IN (SELECT key::text FROM outbox_written) IS NOT TRUE
{{end}}

-- The short form first takes the rows that it can have without waiting.
{{define "lock"}}
SELECT set_config('outbox.changes', coalesce(array_agg(id) FILTER (WHERE locked), '{}')::text, true) IS NULL,
       set_config('outbox.unmatched', coalesce(array_agg(id) FILTER (WHERE NOT locked), '{}')::text, true) IS NULL
FROM (SELECT r.id, EXISTS (SELECT FROM {{.Table}} t WHERE t.{{.ID}} = (r.subject COLLATE "default")::{{.IDType}}
                           FOR NO KEY UPDATE SKIP LOCKED) AS locked
      FROM unnest(current_setting('outbox.changes')::bigint[]) changed (id),
           LATERAL (SELECT id, subject, provider FROM outbox.reservation WHERE id = changed.id LIMIT 1) r
      WHERE r.provider = $1 OFFSET 0) tried
{{end}}

-- Its snapshot is newer than those locks, so it sees any newer key whose status a row may have.
{{define "update"}}WITH {{template "changes" .}}
UPDATE {{.Table}} t
SET {{.Status}} = ({{.StatusValue}})::{{.StatusType}}{{if .Ref}}, {{.Ref}} = c.provider_ref::{{.RefType}}{{end}}
FROM changes c
WHERE t.{{.ID}} = ANY (ARRAY[c.subject::{{.IDType}}])
  AND NOT EXISTS (SELECT FROM outbox.reservation newer
                  WHERE newer.subject = c.subject AND newer.provider || '' = $1 AND newer.id + 0 > c.id OFFSET 0)
{{end}}
