# Scraping and alerts for the Prometheus Operator. Beside tidb-operator, apply the folder webhook alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - webhook
  - controller
