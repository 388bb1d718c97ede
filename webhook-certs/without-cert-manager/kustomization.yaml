# Takes cert-manager out of an install. List it under `components`, and run ../issue after applying.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {group: cert-manager.io, name: tidb-guard-.*}
    patch: |
      $patch: delete
      apiVersion: cert-manager.io/v1
      kind: Any
      metadata: {name: any}
  - target: {group: admissionregistration.k8s.io, name: tidb-guard}
    patch: |
      - op: remove
        path: /metadata/annotations/cert-manager.io~1inject-ca-from
