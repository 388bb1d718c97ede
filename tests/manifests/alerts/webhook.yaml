# promtool's unit tests; hack/check-deploy runs them.
rule_files: [webhook-rules.yaml]
tests:
  - name: TidbGuardWebhookDown
    interval: 1m
    input_series:
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="a"}
        values: 9e6 9e6 stale
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardWebhookDown"}
        eval_time: 5m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardWebhookDown",alertstate="firing",severity="critical"}
            value: 1
  - name: TidbGuardWebhookCallsFailing
    interval: 1m
    input_series:
      - series: apiserver_admission_webhook_rejection_count{name="validate.tidb-guard.dev", error_type="calling_webhook_error"}
        values: 0+1x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardWebhookCallsFailing"}
        eval_time: 10m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardWebhookCallsFailing",alertstate="firing",severity="critical"}
            value: 1
  - name: TidbGuardWebhookNotRedundant
    interval: 1m
    input_series:
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="a"}
        values: 9e6+0x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardWebhookNotRedundant"}
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardWebhookNotRedundant",alertstate="firing",severity="warning"}
            value: 1
  - name: TidbGuardCertificateExpiring
    interval: 1m
    input_series:
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="a"}
        values: 864000+0x20
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="b"}
        values: 9e6+0x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardCertificateExpiring"}
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardCertificateExpiring",alertstate="firing",severity="warning"}
            value: 1
  - name: TidbGuardCertificateAboutToExpire
    interval: 1m
    input_series:
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="a"}
        values: 86400+0x5
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="b"}
        values: 9e6+0x5
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardCertificateAboutToExpire"}
        eval_time: 2m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardCertificateAboutToExpire",alertstate="firing",severity="critical"}
            value: 1
  - name: TidbGuardCertificateNotLoaded
    interval: 1m
    input_series:
      - series: tidb_guard_certificate_reload_failures_total{pod="a"}
        values: 0+60x20
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="a"}
        values: 9e6+0x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardCertificateNotLoaded"}
        eval_time: 10m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardCertificateNotLoaded",alertstate="firing",severity="warning",pod="a"}
            value: 1
  - name: TidbGuardReviewsFailing
    interval: 1m
    input_series:
      - series: tidb_guard_reviews_total{route="validate",outcome="error"}
        values: 0+1x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardReviewsFailing"}
        eval_time: 15m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardReviewsFailing",alertstate="firing",severity="warning"}
            value: 1
  - name: TidbGuardReviewsSlow
    interval: 1m
    input_series:
      - series: tidb_guard_review_duration_seconds_bucket{le="2.048"}
        values: 0+9x20
      - series: tidb_guard_review_duration_seconds_bucket{le="4.096"}
        values: 0+9x20
      - series: tidb_guard_review_duration_seconds_bucket{le="+Inf"}
        values: 0+10x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardReviewsSlow"}
        eval_time: 15m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardReviewsSlow",alertstate="firing",severity="warning"}
            value: 1
  - name: TidbGuardCacheStale
    interval: 1m
    input_series:
      - series: tidb_guard_cache_healthy{cache="leases",pod="a"}
        values: 0+0x10
      - series: tidb_guard_cache_healthy{cache="leases",pod="b"}
        values: 1+0x10
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardCacheStale"}
        eval_time: 6m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardCacheStale",alertstate="firing",severity="warning",cache="leases"}
            value: 1
  - name: TidbGuardPolicyUnreadable
    interval: 1m
    input_series:
      - series: tidb_guard_unreadable_policies
        values: 1+0x10
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardPolicyUnreadable"}
        eval_time: 6m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardPolicyUnreadable",alertstate="firing",severity="warning"}
            value: 1
  - name: TidbGuardPDUnreachable
    interval: 1m
    input_series:
      - series: tidb_guard_pd_lookups_total{outcome="failed"}
        values: 0+1x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardPDUnreachable"}
        eval_time: 15m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardPDUnreachable",alertstate="firing",severity="warning"}
            value: 1
  - name: TidbGuardOverrideUsed
    interval: 1m
    input_series:
      - series: tidb_guard_overrides_total{rule="tls-toggle"}
        values: _x20 1+0x5
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardOverrideUsed"}
        eval_time: 22m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardOverrideUsed",alertstate="firing",severity="info",rule="tls-toggle"}
            value: 1
  - name: nothing fires for two healthy pods that deny edits and wait for a hanging PD
    interval: 1m
    input_series:
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="a"}
        values: 9e6+0x70
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="b"}
        values: 9e6+0x70
      - series: tidb_guard_reviews_total{outcome="denied"}
        values: 0+5x70
      - series: apiserver_admission_webhook_rejection_count{name="validate.tidb-guard.dev", error_type="no_error"}
        values: 0+5x70
      - series: tidb_guard_cache_healthy{cache="leases"}
        values: 1+0x70
      - series: tidb_guard_unreadable_policies
        values: 0+0x70
      - series: tidb_guard_overrides_total{rule="tls-toggle"}
        values: 1+0x70
      - series: tidb_guard_review_duration_seconds_bucket{le="2.048"}
        values: 0+1x70
      - series: tidb_guard_review_duration_seconds_bucket{le="4.096"}
        values: 0+10x70
      - series: tidb_guard_review_duration_seconds_bucket{le="+Inf"}
        values: 0+10x70
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 60m
        exp_samples: []
  - name: nothing fires for one dead PD among live ones, and a failed reload that the next one mended
    interval: 1m
    input_series:
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="a"}
        values: 9e6+0x9 1e7+0x60
      - series: tidb_guard_certificate_expiry_timestamp_seconds{pod="b"}
        values: 9e6+0x70
      - series: tidb_guard_certificate_reload_failures_total{pod="a"}
        values: 0+0x8 1+0x60
      - series: tidb_guard_pd_lookups_total{outcome="failed"}
        values: 0+1x70
      - series: tidb_guard_pd_lookups_total{outcome="ok"}
        values: 0+1x70
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 30m
        exp_samples: []
