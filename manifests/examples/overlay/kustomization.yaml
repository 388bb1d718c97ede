# An install with every parameter changed. Copy it, and keep the parts that you need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../beside-operator
# Uninstalling deletes this namespace, so keep nothing else in it.
namespace: database-guard
images:
  - name: tidb-guard
    newName: registry.example.com/platform/tidb-guard
configMapGenerator:
  - name: tidb-guard-settings
    behavior: merge
    literals:
      # tidb-operator's ServiceAccount. Leave these two out of a standalone install.
      - RECONCILER_NAMESPACE=operators
      - RECONCILER_SERVICE_ACCOUNT=tidb-operator
      # Any flag of the servers, as its variable.
      - TIDB_GUARD_KNOWN_SCHEDULER=volcano,yunikorn
# Needed whenever the namespace or the reconciler's identity changes.
transformers:
  - ../../wiring
