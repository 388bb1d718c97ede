# A small cluster that survives the loss of any one pod.
apiVersion: pingcap.com/v1alpha1
kind: TidbCluster
metadata:
  name: shop
  namespace: db
spec:
  version: v8.5.1
  pvReclaimPolicy: Retain
  configUpdateStrategy: RollingUpdate
  pd:
    baseImage: pingcap/pd
    replicas: 3
    requests: {storage: 10Gi}
    config: ""
  tikv:
    baseImage: pingcap/tikv
    replicas: 3
    requests: {storage: 100Gi}
    config: ""
  tidb:
    baseImage: pingcap/tidb
    replicas: 2
    config: ""
