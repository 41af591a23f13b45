# Run with `promtool test rules alerts.test.yml`. Instance "bad" must fire each alert, and "good" must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="atoll",instance="bad"}', values: 0x30 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x30 }
    alert_rule_test:
      - { alertname: AtollScrapeUnavailable, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollScrapeUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "critical" }
            exp_annotations: { summary: "Prometheus cannot scrape this node" }
  - interval: 1m
    input_series:
      - { series: 'atoll_readiness_checks_total{job="atoll",instance="bad",outcome="unavailable"}', values: 0+6x30 }
      - { series: 'atoll_readiness_checks_total{job="atoll",instance="good",outcome="unavailable"}', values: 0+5x30 }
      - { series: 'atoll_readiness_checks_total{job="atoll",instance="bad",outcome="ready"}', values: 0+6x30 }
      - { series: 'atoll_readiness_checks_total{job="atoll",instance="good",outcome="ready"}', values: 0+6x30 }
    alert_rule_test:
      - { alertname: AtollReadinessFailures, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollReadinessFailures
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "critical" }
            exp_annotations: { summary: "At least half of the readiness checks fail" }
  - interval: 1m
    input_series:
      - { series: 'atoll_http_requests_total{job="atoll",instance="bad",status_class="5xx"}', values: 0+10x30 }
      - { series: 'atoll_http_requests_total{job="atoll",instance="good",status_class="5xx"}', values: 0+10x30 }
      - { series: 'atoll_http_requests_total{job="atoll",instance="bad",status_class="2xx"}', values: 0+100x30 }
      - { series: 'atoll_http_requests_total{job="atoll",instance="good",status_class="2xx"}', values: 0+10x30 }
    alert_rule_test:
      - { alertname: AtollHighServerErrorRate, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollHighServerErrorRate
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning" }
            exp_annotations: { summary: "Over 5% of requests end in a server error" }
  - interval: 1m
    input_series:
      - { series: 'atoll_database_queue_seconds_total{job="atoll",instance="bad"}', values: 0+20x30 }
      - { series: 'atoll_database_queue_seconds_total{job="atoll",instance="good"}', values: 0+5x30 }
      - { series: 'atoll_database_queries_total{job="atoll",instance="bad"}', values: 0+100x30 }
      - { series: 'atoll_database_queries_total{job="atoll",instance="good"}', values: 0+100x30 }
    alert_rule_test:
      - { alertname: AtollDatabasePoolWait, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollDatabasePoolWait
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning" }
            exp_annotations: { summary: "Queries wait over 100 ms for a connection on average" }
  - interval: 1m
    input_series:
      - { series: 'atoll_database_duration_seconds_total{job="atoll",instance="bad"}', values: 0+200x30 }
      - { series: 'atoll_database_duration_seconds_total{job="atoll",instance="good"}', values: 0+50x30 }
      - { series: 'atoll_database_queries_total{job="atoll",instance="bad"}', values: 0+100x30 }
      - { series: 'atoll_database_queries_total{job="atoll",instance="good"}', values: 0+100x30 }
    alert_rule_test:
      - { alertname: AtollDatabaseLatency, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollDatabaseLatency
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning" }
            exp_annotations: { summary: "Queries take over a second on average" }
  - interval: 1m
    input_series:
      - { series: 'atoll_worker_runs_total{job="atoll",instance="bad",worker="blob_cleanup",result="timeout"}', values: 0x15 1x15 }
      - { series: 'atoll_worker_runs_total{job="atoll",instance="good",worker="blob_cleanup",result="timeout"}', values: 1x30 }
      - { series: 'atoll_worker_items_failed_total{job="atoll",instance="bad",worker="blob_cleanup"}', values: 0x30 }
      - { series: 'atoll_worker_items_failed_total{job="atoll",instance="good",worker="blob_cleanup"}', values: 0x30 }
    alert_rule_test:
      - { alertname: AtollWorkerFailures, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollWorkerFailures
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning", worker: "blob_cleanup" }
            exp_annotations: { summary: "A worker failed, timed out or left items undone" }
  - interval: 1m
    input_series:
      - { series: 'atoll_worker_expected{job="atoll",instance="bad",worker="blob_cleanup"}', values: 1x30 }
      - { series: 'atoll_worker_expected{job="atoll",instance="good",worker="blob_cleanup"}', values: 0x30 }
      - { series: 'atoll_worker_present{job="atoll",instance="bad",worker="blob_cleanup"}', values: 0x30 }
      - { series: 'atoll_worker_present{job="atoll",instance="good",worker="blob_cleanup"}', values: 0x30 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x60 }
    alert_rule_test:
      - { alertname: AtollWorkerMissing, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollWorkerMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning", worker: "blob_cleanup" }
            exp_annotations: { summary: "A configured worker is not running" }
  - interval: 1m
    input_series:
      - { series: 'atoll_worker_progress_deadline_seconds{job="atoll",instance="bad",worker="blob_cleanup"}', values: 75x30 }
      - { series: 'atoll_worker_progress_deadline_seconds{job="atoll",instance="good",worker="blob_cleanup"}', values: 0x30 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x60 }
    alert_rule_test:
      - { alertname: AtollWorkerProgressOverdue, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollWorkerProgressOverdue
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning", worker: "blob_cleanup" }
            exp_annotations: { summary: "A worker has passed its deadline without rescheduling" }
  - interval: 1m
    input_series:
      - { series: 'atoll_database_inventory_enabled{job="atoll",instance="bad"}', values: 1x30 }
      - { series: 'atoll_database_inventory_enabled{job="atoll",instance="good"}', values: 0x30 }
      - { series: 'atoll_database_inventory_available{job="atoll",instance="bad"}', values: 1x30 }
      - { series: 'atoll_database_inventory_available{job="atoll",instance="good"}', values: 1x30 }
      - { series: 'atoll_database_inventory_success_time_seconds{job="atoll",instance="bad"}', values: 60x30 }
      - { series: 'atoll_database_inventory_success_time_seconds{job="atoll",instance="good"}', values: 60x30 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x60 }
    alert_rule_test:
      - { alertname: AtollDatabaseInventoryUnavailable, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollDatabaseInventoryUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning" }
            exp_annotations: { summary: "Queues in the database cannot be sampled" }
  - interval: 1m
    input_series:
      - { series: 'atoll_blob_cleanup_pending{job="atoll",instance="bad",backend="s3"}', values: 3x30 }
      - { series: 'atoll_blob_cleanup_pending{job="atoll",instance="good",backend="s3"}', values: 3x30 }
      - { series: 'atoll_blob_cleanup_oldest_time_seconds{job="atoll",instance="bad",backend="s3"}', values: -90000x30 }
      - { series: 'atoll_blob_cleanup_oldest_time_seconds{job="atoll",instance="good",backend="s3"}', values: -90000x30 }
      - { series: 'atoll_database_inventory_enabled{job="atoll",instance="bad"}', values: 1x30 }
      - { series: 'atoll_database_inventory_enabled{job="atoll",instance="good"}', values: 1x30 }
      - { series: 'atoll_database_inventory_available{job="atoll",instance="bad"}', values: 1x30 }
      - { series: 'atoll_database_inventory_available{job="atoll",instance="good"}', values: 1x30 }
      - { series: 'atoll_database_inventory_success_time_seconds{job="atoll",instance="bad"}', values: 0+60x30 }
      - { series: 'atoll_database_inventory_success_time_seconds{job="atoll",instance="good"}', values: 60x30 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x60 }
    alert_rule_test:
      - { alertname: AtollBlobCleanupBacklog, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollBlobCleanupBacklog
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning", backend: "s3" }
            exp_annotations: { summary: "Blob deletions have been due for over a day" }
  - interval: 1m
    input_series:
      - { series: 'atoll_firehose_inventory_available{job="atoll",instance="bad"}', values: 0x30 }
      - { series: 'atoll_firehose_inventory_available{job="atoll",instance="good"}', values: 1x30 }
      - { series: 'atoll_firehose_inventory_success_time_seconds{job="atoll",instance="bad"}', values: 0+60x30 }
      - { series: 'atoll_firehose_inventory_success_time_seconds{job="atoll",instance="good"}', values: 0+60x30 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x60 }
    alert_rule_test:
      - { alertname: AtollFirehoseInventoryUnavailable, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollFirehoseInventoryUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning" }
            exp_annotations: { summary: "Firehose connections are not being sampled" }
  - interval: 1m
    input_series:
      - { series: 'atoll_firehose_active{job="atoll",instance="bad"}', values: 80x30 }
      - { series: 'atoll_firehose_active{job="atoll",instance="good"}', values: 80x30 }
      - { series: 'atoll_firehose_pending{job="atoll",instance="bad"}', values: 1x30 }
      - { series: 'atoll_firehose_pending{job="atoll",instance="good"}', values: 0x30 }
      - { series: 'atoll_firehose_max_connections{job="atoll",instance="bad"}', values: 100x30 }
      - { series: 'atoll_firehose_max_connections{job="atoll",instance="good"}', values: 100x30 }
      - { series: 'atoll_firehose_inventory_available{job="atoll",instance="bad"}', values: 1x30 }
      - { series: 'atoll_firehose_inventory_available{job="atoll",instance="good"}', values: 1x30 }
      - { series: 'atoll_firehose_inventory_success_time_seconds{job="atoll",instance="bad"}', values: 0+60x30 }
      - { series: 'atoll_firehose_inventory_success_time_seconds{job="atoll",instance="good"}', values: 0+60x30 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x60 }
    alert_rule_test:
      - { alertname: AtollFirehoseCapacity, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollFirehoseCapacity
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning" }
            exp_annotations: { summary: "Over 80% of firehose connections are in use" }
  - interval: 1m
    input_series:
      - { series: 'atoll_relay_healthy{job="atoll",instance="bad",relay="0"}', values: 0x60 }
      - { series: 'atoll_relay_healthy{job="atoll",instance="good",relay="0"}', values: 0x20 1x40 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x60 }
    alert_rule_test:
      - { alertname: AtollRelayLag, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollRelayLag
        eval_time: 45m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning", relay: "0" }
            exp_annotations: { summary: "A relay is far behind this host, or is not following it" }
  - interval: 1m
    input_series:
      - { series: 'atoll_dependency_failing{job="atoll",instance="bad",dependency="data_disk"}', values: 1x30 }
      - { series: 'atoll_dependency_failing{job="atoll",instance="bad",dependency="rate_limits"}', values: 1x30 }
      - { series: 'atoll_dependency_failing{job="atoll",instance="good",dependency="data_disk"}', values: 0x19 1 0x9 }
    alert_rule_test:
      - alertname: AtollDependencyFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", dependency: "data_disk", severity: "critical" }
            exp_annotations: { summary: "A disk is full, or the backend of the rate limits fails" }
          - exp_labels: { job: "atoll", instance: "bad", dependency: "rate_limits", severity: "critical" }
            exp_annotations: { summary: "A disk is full, or the backend of the rate limits fails" }
  - interval: 1m
    input_series:
      - { series: 'atoll_certificate_expiry_time_seconds{job="atoll",instance="bad",kind="host"}', values: 500000x60 }
      - { series: 'atoll_certificate_expiry_time_seconds{job="atoll",instance="good",kind="host"}', values: 700000x60 }
      - { series: 'atoll_certificate_expiry_time_seconds{job="atoll",instance="good",kind="handle"}', values: 0x60 }
      - { series: 'atoll_certificates_missing{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'atoll_certificates_missing{job="atoll",instance="good"}', values: 1x20 0x40 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x60 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x60 }
    alert_rule_test:
      - { alertname: AtollCertificateExpiring, eval_time: 1m, exp_alerts: [] }
      - alertname: AtollCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "critical", kind: "host" }
            exp_annotations: { summary: "A certificate has under seven days left" }
      - { alertname: AtollCertificateMissing, eval_time: 15m, exp_alerts: [] }
      - alertname: AtollCertificateMissing
        eval_time: 45m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "warning" }
            exp_annotations: { summary: "A name is waiting for its first certificate" }
  - interval: 1m
    input_series:
      - { series: 'atoll_backup_success_time_seconds{job="atoll",instance="bad"}', values: 60x200 }
      - { series: 'atoll_backup_success_time_seconds{job="atoll",instance="good"}', values: 0+60x200 }
      - { series: 'atoll_backup_success_time_seconds{job="atoll",instance="off"}', values: 0x200 }
      - { series: 'atoll_backup_interval_seconds{job="atoll",instance="bad"}', values: 600x200 }
      - { series: 'atoll_backup_interval_seconds{job="atoll",instance="good"}', values: 600x200 }
      - { series: 'atoll_backup_interval_seconds{job="atoll",instance="off"}', values: 0x200 }
      - { series: 'up{job="atoll",instance="bad"}', values: 1x200 }
      - { series: 'up{job="atoll",instance="good"}', values: 1x200 }
      - { series: 'up{job="atoll",instance="off"}', values: 1x200 }
    alert_rule_test:
      - { alertname: AtollBackupLate, eval_time: 60m, exp_alerts: [] }
      - alertname: AtollBackupLate
        eval_time: 120m
        exp_alerts:
          - exp_labels: { job: "atoll", instance: "bad", severity: "critical" }
            exp_annotations: { summary: "The newest backup is older than two of its intervals" }
  - interval: 1m
    input_series:
      - { series: 'atoll_sign_ups_total{job="atoll",instance="a"}', values: 0+1x140 150+10x60 }
    alert_rule_test:
      - { alertname: AtollSignUpSpike, eval_time: 135m, exp_alerts: [] }
      - alertname: AtollSignUpSpike
        eval_time: 195m
        exp_alerts:
          - exp_labels: { job: "atoll", severity: "warning" }
            exp_annotations: { summary: "Sign-ups are at five times their usual rate" }
  - interval: 1m
    input_series:
      - { series: 'atoll_accounts{job="atoll",instance="a"}', values: 1000x150 800x50 }
    alert_rule_test:
      - { alertname: AtollAccountsLost, eval_time: 135m, exp_alerts: [] }
      - alertname: AtollAccountsLost
        eval_time: 195m
        exp_alerts:
          - exp_labels: { job: "atoll", severity: "warning" }
            exp_annotations: { summary: "The host has lost a tenth of its accounts in an hour" }
  - interval: 1m
    input_series:
      - { series: 'atoll_stored_bytes{job="atoll",instance="a"}', values: 1e10x150 2e10x50 }
    alert_rule_test:
      - { alertname: AtollStorageGrowth, eval_time: 135m, exp_alerts: [] }
      - alertname: AtollStorageGrowth
        eval_time: 195m
        exp_alerts:
          - exp_labels: { job: "atoll", severity: "warning" }
            exp_annotations: { summary: "What accounts store has grown by a tenth in an hour" }
  - interval: 1m
    input_series:
      - { series: 'atoll_rate_limit_refusals_total{job="atoll",instance="a",bucket="xrpc"}', values: 0+6x140 900+600x60 }
    alert_rule_test:
      - { alertname: AtollRateLimitRefusals, eval_time: 135m, exp_alerts: [] }
      - alertname: AtollRateLimitRefusals
        eval_time: 195m
        exp_alerts:
          - exp_labels: { job: "atoll", bucket: "xrpc", severity: "warning" }
            exp_annotations: { summary: "A rate limit keeps refusing requests" }
  - interval: 1m
    input_series:
      - { series: 'atoll_quota_refusals_total{job="atoll",instance="a",quota="blob"}', values: 0x140 1+1x60 }
    alert_rule_test:
      - { alertname: AtollQuotaRefusals, eval_time: 135m, exp_alerts: [] }
      - alertname: AtollQuotaRefusals
        eval_time: 195m
        exp_alerts:
          - exp_labels: { job: "atoll", quota: "blob", severity: "warning" }
            exp_annotations: { summary: "Accounts are being refused for a full quota" }
