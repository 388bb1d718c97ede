# Each cluster of the controller's fleet.
apiVersion: pingcap.com/v1alpha1
kind: TidbCluster
metadata:
  name: shop
  namespace: tenant-original
spec:
  version: v8.5.7
  timezone: UTC
  pvReclaimPolicy: Retain
  configUpdateStrategy: RollingUpdate
  enableDynamicConfiguration: true
  topologySpreadConstraints:
    - topologyKey: topology.kubernetes.io/zone
  pd:
    baseImage: pingcap/pd
    replicas: 3
    requests: {cpu: 100m, memory: 128Mi, storage: 10Gi}
    config: |
      [replication]
        max-replicas = 3
        location-labels = ["zone", "host"]
  tikv:
    baseImage: pingcap/tikv
    replicas: 3
    requests: {cpu: 100m, memory: 128Mi, storage: 100Gi}
    config: |
      [log.file]
        max-days = 30
      [storage.block-cache]
        capacity = "14GB"
  tidb:
    baseImage: pingcap/tidb
    replicas: 2
    requests: {cpu: 100m, memory: 128Mi}
    service: {type: ClusterIP}
    config: |
      [performance]
        tcp-keep-alive = true
