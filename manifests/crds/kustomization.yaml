# Both CRDs, for the standalone install. Beside tidb-operator, keep its CRD and apply guardpolicies.yaml alone.
# They belong to neither install: deleting the TidbCluster CRD deletes every database's pods.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - guardpolicies.yaml
  - tidbclusters.yaml
commonAnnotations:
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  kustomize.toolkit.fluxcd.io/prune: disabled
