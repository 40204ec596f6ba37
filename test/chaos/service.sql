CREATE TABLE orders (
    id       text PRIMARY KEY,
    status   text NOT NULL DEFAULT 'PENDING',
    ref      text,
    unwanted boolean NOT NULL DEFAULT false,
    statuses text[] NOT NULL DEFAULT '{}' -- each that was written, in order
);

CREATE FUNCTION keep_status() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.statuses := OLD.statuses || NEW.status;
    RETURN NEW;
END $$;
CREATE TRIGGER keep_status BEFORE UPDATE ON orders
    FOR EACH ROW WHEN (NEW.status <> OLD.status) EXECUTE FUNCTION keep_status();

CREATE ROLE relay LOGIN PASSWORD 'relay';
SELECT outbox.grant_access('relay', 'relay');
GRANT SELECT, UPDATE ON orders TO relay;
-- With this default a crash loses whichever commits the relay does not itself make durable.
ALTER ROLE relay SET synchronous_commit = off;
