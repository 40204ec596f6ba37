-- Quotes the names in a short write_back, and finds the columns' types. $1 table; $2 id, $3 status and
-- $4 ref columns; $5 our statuses; $6 the service's names for them.
WITH col AS (
    -- A cast to a length, or to a domain with one, would cut a value short where an assignment fails.
    SELECT w.role, w.name, quote_ident(a.attname) AS quoted, coalesce(nullif(t.typbasetype, 0), t.oid) AS type
    FROM (VALUES ('id', $2::text), ('status', $3::text), ('ref', $4::text)) w (role, name)
    LEFT JOIN LATERAL (SELECT * FROM pg_attribute
                       WHERE attrelid = $1::text::regclass AND NOT attisdropped AND attnum > 0
                         AND attname IN (w.name, CASE WHEN w.name ~ '^(".+"|\w+)$' THEN (parse_ident(w.name))[1] END)
                       ORDER BY attname = w.name DESC LIMIT 1) a ON true
    LEFT JOIN pg_type t ON t.oid = a.atttypid
    WHERE w.name <> ''
)
SELECT $1::text::regclass::text,
       coalesce(id.quoted, ''), coalesce(format_type(id.type, -1), ''),
       coalesce(status.quoted, ''), coalesce(format_type(status.type, -1), ''),
       coalesce(ref.quoted, ''), coalesce(format_type(ref.type, -1), ''),
       (SELECT 'CASE c.status ' || string_agg(format('WHEN %L THEN %L', ours, theirs), ' ') || ' END'
        FROM unnest($5::text[], $6::text[]) m (ours, theirs)),
       (SELECT coalesce(string_agg(name, ', '), '') FROM col WHERE quoted IS NULL),
       (SELECT coalesce(string_agg(DISTINCT quote_literal(theirs), ', '), '') FROM unnest($6::text[]) theirs
        WHERE theirs <> ALL (SELECT enumlabel::text FROM pg_enum WHERE enumtypid = status.type)
          AND EXISTS (SELECT FROM pg_enum WHERE enumtypid = status.type))
FROM (SELECT) one
LEFT JOIN col id ON id.role = 'id'
LEFT JOIN col status ON status.role = 'status'
LEFT JOIN col ref ON ref.role = 'ref'
