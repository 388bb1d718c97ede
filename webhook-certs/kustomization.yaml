# The webhook's certificates, from cert-manager. Both installs include this folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ca.yaml
  - serving.yaml
