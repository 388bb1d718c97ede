apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tidb-guard
resources:
  - pod-monitor.yaml
  - alerts.yaml
