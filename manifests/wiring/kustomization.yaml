# Copies the namespace and the reconciler's identity into the strings that spell them out.
# An overlay that changes either must list this folder under `transformers`, which run after its other fields.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - replacements.yaml
