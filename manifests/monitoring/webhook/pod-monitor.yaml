apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: tidb-guard-webhook
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tidb-guard
      app.kubernetes.io/component: webhook
  podMetricsEndpoints:
    - port: ops
