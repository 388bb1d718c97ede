# The webhook, as both installs run it. Apply ../standalone or ../beside-operator, not this folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - webhook-rbac.yaml
  - user-roles.yaml
  - webhook.yaml
  - webhook-configurations.yaml
  - ../../webhook-certs
