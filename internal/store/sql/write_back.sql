-- Templates for the statements of a write-back. In each, $1 is the provider. Settings that last for the
-- transaction say what to write: outbox.changes has the ids, outbox.tokens their fencing tokens, and
-- outbox.unmatched the ids that no statement has matched yet.

{{define "changes"}}changes AS NOT MATERIALIZED (SELECT {{.Columns}}
    FROM unnest(current_setting('outbox.changes')::bigint[]) changed (changed_id),
         LATERAL (SELECT {{.ViewColumns}} FROM outbox.reservations WHERE id = changed_id LIMIT 1) r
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

-- The short form is given its values, which spares reading them back. Only a token shows which were saved.
{{define "given"}}(SELECT $1::text AS provider, *
      FROM (SELECT unnest($2::bigint[]) AS token, unnest($3::bigint[]) AS id, unnest($4::text[]) AS subject,
                   unnest($5::text[]) AS status, unnest($6::text[]) AS provider_ref) given
      WHERE token IN (SELECT unnest(current_setting('outbox.tokens')::bigint[])) IS TRUE) c
{{end}}

-- It first takes the rows that it can have without waiting.
{{define "lock"}}
SELECT set_config('outbox.tokens', coalesce(array_agg(token) FILTER (WHERE locked), '{}')::text, true) IS NULL,
       set_config('outbox.unmatched', coalesce(array_agg(id) FILTER (WHERE NOT locked), '{}')::text, true) IS NULL
FROM (SELECT c.token, c.id, EXISTS (SELECT FROM {{.Table}} t WHERE t.{{.ID}} = c.subject::{{.IDType}}
                                    FOR NO KEY UPDATE SKIP LOCKED) AS locked
      FROM {{template "given"}} OFFSET 0) tried
{{end}}

-- Its snapshot is newer than those locks, so it sees any newer key whose status a row may have.
{{define "update"}}UPDATE {{.Table}} t
SET {{.Status}} = ({{.StatusValue}})::{{.StatusType}}{{if .Ref}}, {{.Ref}} = c.provider_ref::{{.RefType}}{{end}}
FROM {{template "given"}}
WHERE t.{{.ID}} = ANY (ARRAY[c.subject::{{.IDType}}])
  AND NOT EXISTS (SELECT FROM outbox.reservation newer
                  WHERE newer.subject = c.subject AND newer.provider || '' = c.provider AND newer.id + 0 > c.id OFFSET 0)
{{end}}
