# Prometheus alert rules for outbox-relay. docs/monitoring.md says what to do about each.
# Every replica reports the same gauges from the database, hence max. The labels job and namespace
# keep installations apart: add any other that does so for you.
groups:
  - name: outbox-relay
    rules:
      - alert: OutboxOldPending
        expr: max by (job, namespace, provider) (outbox_oldest_pending_age_seconds) > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A reservation for {{ $labels.provider }} has been due for {{ $value | humanizeDuration }} and is not booked.
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxoldpending

      - alert: OutboxOldUnknown
        expr: max by (job, namespace, provider) (outbox_oldest_unknown_age_seconds) > 15 * 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A reservation for {{ $labels.provider }} is still in doubt after {{ $value | humanizeDuration }}.
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxoldunknown

      - alert: OutboxReviewWaiting
        expr: max by (job, namespace, provider) (outbox_reservations_in_review) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Reservations for {{ $labels.provider }} wait for a verdict ({{ $value }}).
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxreviewwaiting

      - alert: OutboxWriteBackOwed
        expr: max by (job, namespace, provider) (outbox_write_backs_owed) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Statuses from {{ $labels.provider }} have not reached the service's table ({{ $value }}).
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxwritebackowed

      - alert: OutboxBreakerOpen
        expr: max by (job, namespace, provider) (outbox_open_breakers) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Calls to {{ $labels.provider }} keep failing, and only probes are sent.
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxbreakeropen

      - alert: OutboxNoLiveReplica
        expr: max by (job, namespace, provider) (outbox_live_replicas) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No live replica works {{ $labels.provider }}.
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxnolivereplica

      # A relay that is gone reports no zero, so this looks for what was there and is no longer.
      - alert: OutboxRelayDown
        expr: |
          max by (job, namespace) (max_over_time(outbox_ready[1d])) unless max by (job, namespace) (outbox_ready == 1)
          or absent_over_time(outbox_ready[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica is ready, or none is scraped.
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxrelaydown

      - alert: OutboxGaugesMissing
        expr: max by (job, namespace) (outbox_database_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No scrape can read the database, so the alerts on reservations cannot fire.
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxgaugesmissing

      # Postgres shows the age of other roles' transactions only to pg_read_all_stats, but the lag to all.
      - alert: OutboxVacuumHeldBack
        expr: |
          max by (job, namespace) (outbox_oldest_transaction_age_seconds) > 15 * 60
          or max by (job, namespace) (outbox_vacuum_lag_transactions) > 500000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A long transaction holds back vacuum, which slows the queue.
          runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxvacuumheldback
