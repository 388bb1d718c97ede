apiVersion: pingcap.com/v1alpha1
kind: TidbCluster
metadata: {name: shop, namespace: db}
spec:
  version: v2.1.19
  pd:
    baseImage: lab.local/pd
    replicas: 1
    requests: {storage: 1Gi}
