-- Plans are made once, perhaps while the tables are empty, so they must follow indexes whatever the statistics say.
SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
       set_config('enable_seqscan', 'off', true),
       set_config('enable_bitmapscan', 'off', true),
       set_config('jit', 'off', true),
       set_config('statement_timeout', $1, true),
       set_config('lock_timeout', '1s', true),
       -- A claim that a crash could undo would allow a second booking.
       set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), true)
