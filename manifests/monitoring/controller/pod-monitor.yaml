apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: tidb-guard-controller
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: tidb-guard
      app.kubernetes.io/component: controller
  podMetricsEndpoints:
    - port: ops
