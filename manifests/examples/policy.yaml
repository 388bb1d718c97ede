# Limits for the namespaces labelled tier=production. Tenants must not be able to edit that label.
apiVersion: tidb-guard.dev/v1alpha1
kind: GuardPolicy
metadata:
  name: production
spec:
  namespaceSelector:
    matchLabels: {tier: production}
  rules:
    reclaim-policy-delete: deny
  limits:
    replicas:
      pd: {min: 3, max: 7}
      tikv: {min: 3, max: 30}
    maxStorage: 2Ti
    allowHostAccess: false
    allowForeignPD: false
  protectFromDeletion: true
