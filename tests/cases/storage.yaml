- {name: shrink storage, edit: {spec.tikv.requests.storage: 200G}, deny: [storage-shrink]}
- {name: the same size in other units, edit: {spec.tikv.requests.storage: 204800Mi}}
- name: shrink a named volume
  given: {spec.tikv.storageVolumes: [{name: raft, storageSize: 50Gi}]}
  edit: {spec.tikv.storageVolumes: [{name: raft, storageSize: 5Gi}]}
  deny: [storage-shrink]
- name: undo growth that never happened
  then: {spec.tikv.requests.storage: 2Ti, status.tikv.volumes.tikv: {currentCapacity: 200Gi, modifiedCapacity: 2Ti}}
  edit: {spec.tikv.requests.storage: 200Gi}
- name: undo growth that has reached one volume
  then:
    spec.tikv.requests.storage: 2Ti
    status.tikv.volumes.tikv: {currentCapacity: 200Gi, modifiedCapacity: 2Ti, modifiedCount: 1}
  edit: {spec.tikv.requests.storage: 200Gi}
  deny: [storage-shrink]

- {name: change the class, edit: {spec.tikv.storageClassName: local}, warn: [storage-change-ignored]}
- {name: name the default class, edit: {spec.tikv.storageClassName: standard}}
- {name: grow on a class that expands, edit: {spec.tikv.requests.storage: 1Ti}}
- name: grow on a class that cannot
  given: {spec.tikv.storageClassName: local}
  edit: {spec.tikv.requests.storage: 1Ti}
  warn: [storage-change-ignored]

- {name: add a volume, edit: {spec.tikv.storageVolumes: [{name: raft, storageSize: 50Gi}]}, deny: [volume-layout-change]}
- name: reorder and grow named volumes
  given: {spec.tikv.storageVolumes: [{name: a, storageSize: 1Gi}, {name: b, storageSize: 9Gi}]}
  edit: {spec.tikv.storageVolumes: [{name: b, storageSize: 9Gi}, {name: a, storageSize: 2Gi}]}
- name: undo a volume that was never made
  given: {spec.tikv.storageVolumes: [{name: raft, storageSize: 50Gi}]}
  claims: {tikv: 3}
  edit: {spec.tikv.storageVolumes: null}
- name: remove a volume that was made
  given: {spec.tikv.storageVolumes: [{name: raft, storageSize: 50Gi}]}
  claims: {tikv: 3, tikv-raft: 3}
  edit: {spec.tikv.storageVolumes: null}
  deny: [volume-layout-change]
- name: TiFlash loses a claim
  given:
    spec.tiflash: {replicas: 1, storageClaims: [&claim {resources: {requests: {storage: 1Gi}}}, *claim]}
  edit: {spec.tiflash.storageClaims: [*claim]}
  deny: [volume-layout-change]
- name: a drained TiFlash loses a claim
  given:
    spec.tiflash: {replicas: 0, storageClaims: [*claim, *claim]}
  edit: {spec.tiflash.storageClaims: [*claim]}

- {name: change dataSubDir, edit: {spec.pd.dataSubDir: data}, deny: [data-location-change]}
- {name: change the engine, edit: {spec.tikv.config: "[storage]\nengine = 'partitioned-raft-kv'"}, deny: [data-location-change]}
- {name: move the raft engine, edit: {spec.tikv.config: "[raft-engine]\ndir = '/var/lib/raft'"}, deny: [data-location-change]}
- name: spell out the default locations
  edit:
    spec.tikv.dataSubDir: ./
    spec.tikv.config: "[storage]\nengine = 'raft-kv'\n[raft-engine]\ndir = '/var/lib/tikv/raft-engine/'"
- name: move the mount that holds the WAL
  given:
    spec.tikv.config: "[rocksdb]\nwal-dir = '/var/lib/wal/db'"
    spec.tikv.storageVolumes: [{name: wal, storageSize: 1Gi, mountPath: /var/lib/wal}]
  edit: {spec.tikv.storageVolumes: [{name: wal, storageSize: 1Gi, mountPath: /wal}]}
  deny: [data-location-change]
- name: move a mount that holds logs
  given: {spec.tikv.storageVolumes: [{name: log, storageSize: 1Gi, mountPath: /var/log/a}]}
  edit: {spec.tikv.storageVolumes: [{name: log, storageSize: 1Gi, mountPath: /var/log/b}]}

- {name: restore smaller than the volumes, create: true, claims: {tikv: 5}, deny: [volumes-exist], says: with 5 replicas}
- {name: restore at the same size, create: true, claims: {pd: 3, tikv: 3}, warn: [volumes-exist]}
- {name: stop retaining volumes, edit: {spec.pvReclaimPolicy: Delete}, warn: [reclaim-policy-delete]}
- {name: reclaim retired volumes, edit: {spec.enablePVReclaim: true}, warn: [reclaim-policy-delete]}
- {name: retain volumes again, given: {spec.pvReclaimPolicy: Delete}, edit: {spec.pvReclaimPolicy: null}}
- name: rewrite the raft directory as a map, from which the operator drops it
  given: {spec.tikv.config: "[raft-engine]\ndir = '/var/lib/raft'"}
  edit: {spec.tikv.config: {raft-engine: {dir: /var/lib/raft}}}
  deny: [data-location-change]
  warn: [config-key-dropped]
- name: revert a dataSubDir whose rollout is stuck
  then:
    spec.tikv.dataSubDir: data
    status.tikv.statefulSet: {replicas: 3, updatedReplicas: 1, currentRevision: a, updateRevision: b}
    status.tikv.stores.2.state: Down
  edit: {spec.tikv.dataSubDir: null}
  warn: [restart-while-degraded, data-location-change]
- name: undo a TiDB volume that was never made
  given: {spec.tidb.storageVolumes: [{name: log, storageSize: 1Gi}]}
  claims: {pd: 3, tikv: 3}
  edit: {spec.tidb.storageVolumes: null}
- name: rename the host volume that holds the WAL
  given: &host-wal
    spec.tikv.config: "[rocksdb]\nwal-dir = '/wal/db'"
    spec.tikv.additionalVolumes: [{name: a, hostPath: {path: /mnt/a}}]
    spec.tikv.additionalVolumeMounts: [{name: a, mountPath: /wal}]
  edit:
    spec.tikv.additionalVolumes: [{name: wal, hostPath: {path: /mnt/a/}}]
    spec.tikv.additionalVolumeMounts: [{name: wal, mountPath: /wal}]
- name: another source for the volume that holds the WAL
  given: *host-wal
  edit: {spec.tikv.additionalVolumes: [{name: a, emptyDir: {}}]}
  deny: [data-location-change]
- name: mend a config into one that names an engine
  given: {spec.tikv.config: "log.level = 'warn'"}
  edit: {spec.tikv.config: "[storage]\nengine = 'partitioned-raft-kv'"}
  warn: [data-location-change]
- name: undo growth that the claims never asked for, on larger volumes
  then: {spec.tikv.requests.storage: 400Gi, status.tikv.volumes.tikv: {currentCapacity: 1Ti, modifiedCapacity: 400Gi}}
  claims: {tikv: 3}
  edit: {spec.tikv.requests.storage: 200Gi}
- {name: shrink below the claims, claims: {tikv: 3}, edit: {spec.tikv.requests.storage: 100Gi}, deny: [storage-shrink], says: read from Kubernetes}
- name: undo a volume that was never made, beside my-shop
  given: {spec.tikv.storageVolumes: [{name: wal, storageSize: 1Gi}]}
  claims: {tikv: 3}
  others:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: tikv-my-shop-tikv-0, labels: {app.kubernetes.io/instance: my-shop}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  edit: {spec.tikv.storageVolumes: null}
- {name: create without retaining volumes, create: true, edit: {spec.pvReclaimPolicy: Delete}, warn: [reclaim-policy-delete], says: is Delete}
