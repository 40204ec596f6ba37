DROP INDEX river_job_args_index, river_job_metadata_index, river_job_kind, river_job_prioritized_fetching_index,
    river_job_unique_idx;
CREATE INDEX ON river_job (state, queue, priority, scheduled_at, id) WHERE state <> 'completed';
CREATE UNIQUE INDEX ON river_job (unique_key) WHERE unique_key IS NOT NULL;
ALTER TABLE river_job SET (fillfactor = 42);
