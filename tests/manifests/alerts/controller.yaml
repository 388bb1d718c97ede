# promtool's unit tests; hack/check-deploy runs them.
rule_files: [controller-rules.yaml]
tests:
  - name: TidbGuardNoLeader
    interval: 1m
    input_series:
      - series: tidb_guard_controller_leader{pod="a"}
        values: 0+0x10
      - series: tidb_guard_controller_stood_down{pod="a"}
        values: 0+0x10
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardNoLeader"}
        eval_time: 6m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardNoLeader",alertstate="firing",severity="critical"}
            value: 1
  - name: TidbGuardStoodDown
    interval: 1m
    input_series:
      - series: tidb_guard_controller_leader{pod="a"}
        values: 0+0x10
      - series: tidb_guard_controller_stood_down{pod="a"}
        values: 1+0x10
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardStoodDown",alertstate="firing",severity="critical"}
            value: 1
  - name: TidbGuardClustersHeld
    interval: 1m
    input_series:
      - series: tidb_guard_controller_clusters{state="blocked"}
        values: 2+0x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardClustersHeld"}
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardClustersHeld",alertstate="firing",severity="warning",state="blocked"}
            value: 1
  - name: TidbGuardClustersNotReady
    interval: 1m
    input_series:
      - series: tidb_guard_controller_clusters{state="not_ready"}
        values: 1+0x130
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardClustersNotReady"}
        eval_time: 125m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardClustersNotReady",alertstate="firing",severity="warning"}
            value: 1
  - name: TidbGuardActionsFailing
    interval: 1m
    input_series:
      - series: tidb_guard_controller_actions_total{action="apply",result="failed"}
        values: 0+1x30
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardActionsFailing"}
        eval_time: 20m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardActionsFailing",alertstate="firing",severity="warning",action="apply"}
            value: 1
  - name: TidbGuardWatchFailing
    interval: 1m
    input_series:
      - series: tidb_guard_controller_watch_errors_total{resource="pods"}
        values: 0+12x20
    promql_expr_test:
      - expr: ALERTS{alertname="TidbGuardWatchFailing"}
        eval_time: 15m
        exp_samples:
          - labels: ALERTS{alertname="TidbGuardWatchFailing",alertstate="firing",severity="warning",resource="pods"}
            value: 1
  - name: nothing fires for a leader and a standby, with stale writes and a rollout
    interval: 1m
    input_series:
      - series: tidb_guard_controller_leader{pod="a"}
        values: 1+0x70
      - series: tidb_guard_controller_leader{pod="b"}
        values: 0+0x70
      - series: tidb_guard_controller_stood_down{pod="a"}
        values: 0+0x70
      - series: tidb_guard_controller_clusters{state="blocked"}
        values: 0+0x70
      - series: tidb_guard_controller_clusters{state="not_ready"}
        values: 1+0x70
      - series: tidb_guard_controller_actions_total{action="apply",result="stale"}
        values: 0+1x70
      - series: tidb_guard_controller_watch_errors_total{resource="pods"}
        values: 0 3+0x70
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 60m
        exp_samples: []
