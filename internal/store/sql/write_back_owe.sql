-- Owes the write-backs in outbox.unmatched for the reason $1. The token stays: a call in flight keeps its claim.
UPDATE outbox.state
SET closed = false, write_back_error = $1, write_back_failures = coalesce(write_back_failures, 0) + 1,
    write_back_at = now() + least(interval '250 ms' * 2 ^ least(coalesce(write_back_failures, 0), 20), interval '5 min')
WHERE id = ANY (current_setting('outbox.unmatched')::bigint[])
