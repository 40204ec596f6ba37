# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: OutboxOldPending fires once for two replicas, and clears
    interval: 1m
    input_series:
      - series: outbox_oldest_pending_age_seconds{job="relay",instance="a",provider="hotel"}
        values: 0+60x25 0x5
      - series: outbox_oldest_pending_age_seconds{job="relay",instance="b",provider="hotel"}
        values: 0+60x25 0x5
      - series: outbox_oldest_pending_age_seconds{job="relay",instance="a",provider="taxi"}
        values: 30x30
    alert_rule_test:
      - {alertname: OutboxOldPending, eval_time: 20m, exp_alerts: []}
      - alertname: OutboxOldPending
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: relay, provider: hotel, severity: warning}
            exp_annotations:
              summary: A reservation for hotel has been due for 21m 0s and is not booked.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxoldpending
      - {alertname: OutboxOldPending, eval_time: 27m, exp_alerts: []}

  - name: OutboxOldUnknown fires once for two replicas, and clears
    interval: 1m
    input_series:
      - series: outbox_oldest_unknown_age_seconds{job="relay",instance="a",provider="hotel"}
        values: 0+60x25 0x5
      - series: outbox_oldest_unknown_age_seconds{job="relay",instance="b",provider="hotel"}
        values: 0+60x25 0x5
      - series: outbox_oldest_unknown_age_seconds{job="relay",instance="a",provider="taxi"}
        values: 30x30
    alert_rule_test:
      - {alertname: OutboxOldUnknown, eval_time: 20m, exp_alerts: []}
      - alertname: OutboxOldUnknown
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: relay, provider: hotel, severity: critical}
            exp_annotations:
              summary: A reservation for hotel is still in doubt after 21m 0s.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxoldunknown
      - {alertname: OutboxOldUnknown, eval_time: 27m, exp_alerts: []}

  - name: OutboxReviewWaiting counts each review once
    interval: 1m
    input_series:
      - series: outbox_reservations_in_review{job="relay",instance="a",provider="hotel"}
        values: 0 3x8 0
      - series: outbox_reservations_in_review{job="relay",instance="b",provider="hotel"}
        values: 0 3x8 0
    alert_rule_test:
      - {alertname: OutboxReviewWaiting, eval_time: 5m, exp_alerts: []}
      - alertname: OutboxReviewWaiting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: relay, provider: hotel, severity: warning}
            exp_annotations:
              summary: Reservations for hotel wait for a verdict (3).
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxreviewwaiting
      - {alertname: OutboxReviewWaiting, eval_time: 10m, exp_alerts: []}

  - name: OutboxWriteBackOwed ignores a passing lock conflict
    interval: 1m
    input_series:
      - series: outbox_write_backs_owed{job="relay",instance="a",provider="hotel"}
        values: 2x12
      - series: outbox_write_backs_owed{job="relay",instance="a",provider="taxi"}
        values: 1x3 0 1x7
    alert_rule_test:
      - {alertname: OutboxWriteBackOwed, eval_time: 9m, exp_alerts: []}
      - alertname: OutboxWriteBackOwed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: relay, provider: hotel, severity: warning}
            exp_annotations:
              summary: Statuses from hotel have not reached the service's table (2).
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxwritebackowed

  - name: OutboxBreakerOpen ignores a short outage
    interval: 1m
    input_series:
      - series: outbox_open_breakers{job="relay",instance="a",provider="hotel"}
        values: 1 1 0 1x3
    alert_rule_test:
      - {alertname: OutboxBreakerOpen, eval_time: 2m, exp_alerts: []}
      - alertname: OutboxBreakerOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: relay, provider: hotel, severity: critical}
            exp_annotations:
              summary: Calls to hotel keep failing, and only probes are sent.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxbreakeropen

  - name: OutboxNoLiveReplica names the provider that was left out
    interval: 1m
    input_series:
      - series: outbox_live_replicas{job="relay",instance="a",provider="hotel"}
        values: 1 0x4
      - series: outbox_live_replicas{job="relay",instance="a",provider="taxi"}
        values: 1x5
    alert_rule_test:
      - {alertname: OutboxNoLiveReplica, eval_time: 2m, exp_alerts: []}
      - alertname: OutboxNoLiveReplica
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: relay, provider: hotel, severity: critical}
            exp_annotations:
              summary: No live replica works hotel.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxnolivereplica

  - name: OutboxRelayDown fires when the last replica vanishes, though another installation lives
    interval: 1m
    input_series:
      - series: outbox_ready{job="relay",instance="a"}
        values: 1 stale
      - series: outbox_ready{job="relay",instance="b"}
        values: 1x4 stale
      - series: outbox_ready{job="staging",instance="a"}
        values: 1x10
    alert_rule_test:
      - {alertname: OutboxRelayDown, eval_time: 4m, exp_alerts: []}
      - alertname: OutboxRelayDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: relay, severity: critical}
            exp_annotations:
              summary: No replica is ready, or none is scraped.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxrelaydown

  - name: OutboxRelayDown fires when no replica reaches the database
    interval: 1m
    input_series:
      - series: outbox_ready{job="relay",instance="a"}
        values: 1 0x5
    alert_rule_test:
      - {alertname: OutboxRelayDown, eval_time: 2m, exp_alerts: []}
      - alertname: OutboxRelayDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: relay, severity: critical}
            exp_annotations:
              summary: No replica is ready, or none is scraped.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxrelaydown

  - name: OutboxRelayDown fires when nothing was ever scraped
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: OutboxRelayDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica is ready, or none is scraped.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxrelaydown

  - name: OutboxGaugesMissing waits until no replica can read them
    interval: 1m
    input_series:
      - series: outbox_database_up{job="relay",instance="a"}
        values: 0x15
      - series: outbox_database_up{job="relay",instance="b"}
        values: 1x6 0x8
    alert_rule_test:
      - {alertname: OutboxGaugesMissing, eval_time: 6m, exp_alerts: []}
      - alertname: OutboxGaugesMissing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: relay, severity: warning}
            exp_annotations:
              summary: No scrape can read the database, so the alerts on reservations cannot fire.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxgaugesmissing

  - name: OutboxVacuumHeldBack fires by age
    interval: 1m
    input_series:
      - series: outbox_oldest_transaction_age_seconds{job="relay",instance="a"}
        values: 0+60x25
    alert_rule_test:
      - {alertname: OutboxVacuumHeldBack, eval_time: 20m, exp_alerts: []}
      - alertname: OutboxVacuumHeldBack
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: relay, severity: warning}
            exp_annotations:
              summary: A long transaction holds back vacuum, which slows the queue.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxvacuumheldback

  - name: OutboxVacuumHeldBack fires by lag where the age is hidden
    interval: 1m
    input_series:
      - series: outbox_oldest_transaction_age_seconds{job="relay",instance="a"}
        values: 0x15
      - series: outbox_vacuum_lag_transactions{job="relay",instance="a"}
        values: 0+100000x15
    alert_rule_test:
      - {alertname: OutboxVacuumHeldBack, eval_time: 10m, exp_alerts: []}
      - alertname: OutboxVacuumHeldBack
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: relay, severity: warning}
            exp_annotations:
              summary: A long transaction holds back vacuum, which slows the queue.
              runbook_url: https://github.com/outbox-relay/outbox-relay/blob/main/docs/monitoring.md#outboxvacuumheldback
