# Alerts for nodes scraped as job "atoll". README.md says what to do about each.
groups:
  - name: atoll
    rules:
      - alert: AtollScrapeUnavailable
        expr: |
          up{job="atoll"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Prometheus cannot scrape this node" }
      - alert: AtollReadinessFailures
        expr: |
          sum by (job, instance) (rate(atoll_readiness_checks_total{job="atoll",outcome="unavailable"}[5m]))
          / sum by (job, instance) (rate(atoll_readiness_checks_total{job="atoll"}[5m])) >= 0.5
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "At least half of the readiness checks fail" }
      - alert: AtollDependencyFailing
        expr: |
          atoll_dependency_failing{job="atoll"} == 1
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "A disk is full, or the backend of the rate limits fails" }
      - alert: AtollHighServerErrorRate
        expr: |
          sum by (job, instance) (rate(atoll_http_requests_total{job="atoll",status_class="5xx"}[5m]))
          / sum by (job, instance) (rate(atoll_http_requests_total{job="atoll"}[5m])) > 0.05
          and sum by (job, instance) (rate(atoll_http_requests_total{job="atoll"}[5m])) >= 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Over 5% of requests end in a server error" }
      - alert: AtollDatabasePoolWait
        expr: |
          sum by (job, instance) (rate(atoll_database_queue_seconds_total{job="atoll"}[5m]))
          / sum by (job, instance) (rate(atoll_database_queries_total{job="atoll"}[5m])) > 0.1
          and sum by (job, instance) (rate(atoll_database_queries_total{job="atoll"}[5m])) >= 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Queries wait over 100 ms for a connection on average" }
      - alert: AtollDatabaseLatency
        expr: |
          sum by (job, instance) (rate(atoll_database_duration_seconds_total{job="atoll"}[5m]))
          / sum by (job, instance) (rate(atoll_database_queries_total{job="atoll"}[5m])) > 1
          and sum by (job, instance) (rate(atoll_database_queries_total{job="atoll"}[5m])) >= 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Queries take over a second on average" }
      - alert: AtollWorkerFailures
        expr: |
          sum by (job, instance, worker) (increase(atoll_worker_runs_total{job="atoll",result=~"failed|timeout"}[10m])) > 0
          or sum by (job, instance, worker) (increase(atoll_worker_items_failed_total{job="atoll"}[10m])) > 0
        labels: { severity: warning }
        annotations: { summary: "A worker failed, timed out or left items undone" }
      - alert: AtollWorkerMissing
        expr: |
          atoll_worker_expected{job="atoll"} == 1
          and atoll_worker_present{job="atoll"} == 0
          and on (job, instance) up{job="atoll"} == 1
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "A configured worker is not running" }
      - alert: AtollWorkerProgressOverdue
        expr: |
          0 < atoll_worker_progress_deadline_seconds{job="atoll"} < time()
          and on (job, instance) up{job="atoll"} == 1
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "A worker has passed its deadline without rescheduling" }
      - alert: AtollDatabaseInventoryUnavailable
        expr: |
          (atoll_database_inventory_available{job="atoll"} == 0 or time() - atoll_database_inventory_success_time_seconds{job="atoll"} > 120)
          and atoll_database_inventory_enabled{job="atoll"} == 1
          and on (job, instance) up{job="atoll"} == 1
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "Queues in the database cannot be sampled" }
      - alert: AtollBlobCleanupBacklog
        expr: |
          atoll_blob_cleanup_pending{job="atoll"} > 0
          and time() - atoll_blob_cleanup_oldest_time_seconds{job="atoll"} > 86400
          and on (job, instance) atoll_database_inventory_enabled{job="atoll"} == 1
          and on (job, instance) atoll_database_inventory_available{job="atoll"} == 1
          and on (job, instance) time() - atoll_database_inventory_success_time_seconds{job="atoll"} <= 120
          and on (job, instance) up{job="atoll"} == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Blob deletions have been due for over a day" }
      - alert: AtollFirehoseInventoryUnavailable
        expr: |
          (atoll_firehose_inventory_available{job="atoll"} == 0 or time() - atoll_firehose_inventory_success_time_seconds{job="atoll"} > 120)
          and on (job, instance) up{job="atoll"} == 1
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "Firehose connections are not being sampled" }
      - alert: AtollFirehoseCapacity
        expr: |
          (atoll_firehose_active{job="atoll"} + atoll_firehose_pending{job="atoll"})
          / atoll_firehose_max_connections{job="atoll"} > 0.8
          and on (job, instance) atoll_firehose_inventory_available{job="atoll"} == 1
          and on (job, instance) time() - atoll_firehose_inventory_success_time_seconds{job="atoll"} <= 120
          and on (job, instance) up{job="atoll"} == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Over 80% of firehose connections are in use" }
      - alert: AtollRelayLag
        expr: |
          atoll_relay_healthy{job="atoll"} == 0
          and on (job, instance) up{job="atoll"} == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "A relay is far behind this host, or is not following it" }
      - alert: AtollSignUpSpike
        expr: |
          sum by (job) (increase(atoll_sign_ups_total{job="atoll"}[1h])) > 100
          and sum by (job) (rate(atoll_sign_ups_total{job="atoll"}[1h]))
            > 5 * sum by (job) (rate(atoll_sign_ups_total{job="atoll"}[1d] offset 1h))
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Sign-ups are at five times their usual rate" }
      - alert: AtollAccountsLost
        expr: |
          max by (job) (atoll_accounts{job="atoll"}) < 0.9 * max by (job) (atoll_accounts{job="atoll"} offset 1h) - 10
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The host has lost a tenth of its accounts in an hour" }
      - alert: AtollStorageGrowth
        expr: |
          max by (job) (atoll_stored_bytes{job="atoll"}) > 1.1 * max by (job) (atoll_stored_bytes{job="atoll"} offset 1h) + 5e9
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "What accounts store has grown by a tenth in an hour" }
      - alert: AtollRateLimitRefusals
        expr: |
          sum by (job, bucket) (rate(atoll_rate_limit_refusals_total{job="atoll"}[10m])) > 1
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "A rate limit keeps refusing requests" }
      - alert: AtollQuotaRefusals
        expr: |
          sum by (job, quota) (increase(atoll_quota_refusals_total{job="atoll"}[1h])) > 10
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Accounts are being refused for a full quota" }
      - alert: AtollBackupLate
        expr: |
          time() - atoll_backup_success_time_seconds{job="atoll"} > 2 * (atoll_backup_interval_seconds{job="atoll"} > 0)
          and on (job, instance) up{job="atoll"} == 1
        for: 1h
        labels: { severity: critical }
        annotations: { summary: "The newest backup is older than two of its intervals" }
      - alert: AtollCertificateExpiring
        expr: |
          (atoll_certificate_expiry_time_seconds{job="atoll"} > 0) - time() < 7 * 86400
          and on (job, instance) up{job="atoll"} == 1
        for: 15m
        labels: { severity: critical }
        annotations: { summary: "A certificate has under seven days left" }
      - alert: AtollCertificateMissing
        expr: |
          atoll_certificates_missing{job="atoll"} > 0
          and on (job, instance) up{job="atoll"} == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "A name is waiting for its first certificate" }
