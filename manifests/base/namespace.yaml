# Uninstalling deletes this namespace, so keep nothing else in it.
apiVersion: v1
kind: Namespace
metadata:
  name: tidb-guard
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
