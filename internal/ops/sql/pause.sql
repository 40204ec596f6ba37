SELECT CASE WHEN @paused::boolean THEN outbox.pause(@provider, @note)::text ELSE outbox.resume(@provider, @note)::text END
FROM set_config('outbox.actor', @actor, true)
