SELECT name FROM outbox.providers ORDER BY name
