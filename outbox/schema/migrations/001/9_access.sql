CREATE FUNCTION outbox.grant_access(role_name text, level text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    privilege text;
BEGIN
    level := lower(level);
    IF level IS NULL OR level NOT IN ('producer', 'viewer', 'operator', 'relay') THEN
        PERFORM outbox.fail('OB005', format('unknown level %L', level), 'Pass producer, viewer, operator or relay.');
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role_name COLLATE "C") THEN
        PERFORM outbox.fail('OB005', format('there is no role %L', role_name), 'Create it first, with CREATE ROLE.');
    END IF;

    FOR privilege IN
        SELECT what FROM (VALUES
            ('producer viewer operator relay', 'USAGE ON SCHEMA outbox'),
            ('producer relay', 'EXECUTE ON FUNCTION outbox.enqueue'),
            ('producer operator relay', 'EXECUTE ON FUNCTION outbox.cancel'),
            ('viewer operator relay', 'SELECT ON outbox.reservations, outbox.history, outbox.schema_version'),
            ('viewer operator relay', 'SELECT ON outbox.providers, outbox.provider_history, outbox.replicas,
                                       outbox.throughput, outbox.totals'),
            ('viewer operator relay', 'EXECUTE ON FUNCTION outbox.open_work, outbox.page'),
            ('operator relay', 'EXECUTE ON FUNCTION outbox.resolve, outbox.pause, outbox.resume'),
            ('operator', 'EXECUTE ON FUNCTION outbox.erase, outbox.prune'),
            ('relay', 'SELECT ON outbox.provider, outbox.reservation, outbox.river_migration'),
            ('relay', 'SELECT, UPDATE ON outbox.state, outbox.state_open, outbox.state_closed'),
            ('relay', 'SELECT, INSERT, DELETE ON outbox.request, outbox.event'),
            ('relay', 'SELECT, INSERT, UPDATE, DELETE ON outbox.tally, outbox.replica, outbox.rate_limit,
                       outbox.river_job, outbox.river_leader, outbox.river_queue'),
            ('relay', 'USAGE ON SEQUENCE outbox.river_job_id_seq'),
            ('relay', 'EXECUTE ON FUNCTION outbox.submit, outbox.may_notify, outbox.job_state, outbox.job_args,
                       outbox.river_job_state_in_bitmask')
        ) privileges (levels, what)
        WHERE level = ANY (string_to_array(levels, ' '))
    LOOP
        EXECUTE format('GRANT %s TO %I', privilege, role_name);
    END LOOP;

    -- A GRANT that its author may not give is only a warning.
    IF NOT has_schema_privilege(role_name, 'outbox', 'USAGE') THEN
        PERFORM outbox.fail('42501', format('%s may not grant the use of schema outbox', current_user),
                            format('Have an administrator run: ALTER SCHEMA outbox OWNER TO %I', current_user));
    END IF;
END $$;

-- Nobody starts with access: not PUBLIC, and not a role that ALTER DEFAULT PRIVILEGES favours.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC' UNION
        SELECT acl.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) acl
        WHERE pg_get_userbyid(defaclrole) = current_user AND acl.grantee NOT IN (0, defaclrole)
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA outbox FROM %1$s;
                        REVOKE ALL ON ALL TABLES IN SCHEMA outbox FROM %1$s;
                        REVOKE ALL ON ALL SEQUENCES IN SCHEMA outbox FROM %1$s;
                        REVOKE ALL ON ALL FUNCTIONS IN SCHEMA outbox FROM %1$s', grantee);
    END LOOP;
END $$;
