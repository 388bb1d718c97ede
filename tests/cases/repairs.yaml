# Repairs and documented steps that look like harm, each beside a look-alike that is harm.
- name: mend a tag on a PD that never formed
  given: {spec.version: v8.5.22, "@tidb.pingcap.com/force-upgrade": "true"}
  then: &unformed {status: {pd: {phase: Normal, synced: false, statefulSet: {replicas: 3}}}}
  claims: {pd: 3}
  edit: {spec.version: v8.5.2, spec.tlsCluster.enabled: true, spec.pd.dataSubDir: data, spec.pd.config: "[replication]\nmax-replicas = 5"}
- {name: the same without force, then: *unformed, edit: {spec.version: v8.1.0}, warn: [setting-ignored], says: force-upgrade}
- {name: a smaller volume for a PD that never formed, then: *unformed, edit: {spec.pd.requests.storage: 2Gi}, warn: [storage-shrink], says: "kubectl delete sts,pvc"}
- {name: one member for a PD that never formed, then: *unformed, edit: {spec.pd.replicas: 1}, deny: [pd-quorum-loss], warn: [pd-fault-tolerance]}
- {name: a blanked status beside a ready PD pod, then: *unformed, pods: {pd: [given]}, edit: {spec.pd.requests.storage: 2Gi}, deny: [storage-shrink]}
- name: a blanked status beside a stamped claim
  then: *unformed
  others:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: pd-shop-pd-0, labels: {tidb.pingcap.com/cluster-id: "1"}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  edit: {spec.pd.requests.storage: 2Gi}
  deny: [storage-shrink]
- name: other volumes for a TiKV that never had a store
  then: &storeless {status.tikv: {phase: Normal, synced: true, statefulSet: {replicas: 3}}}
  edit: {spec.tikv.dataSubDir: data, spec.tikv.storageVolumes: &scratch [{name: scratch, storageSize: 1Gi, mountPath: /scratch}]}
  warn: [volume-layout-change]
- name: a smaller volume after PD was rebuilt empty
  then: *storeless
  others:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: tikv-shop-tikv-0, labels: {tidb.pingcap.com/store-id: "1"}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 200Gi}}}
  edit: {spec.tikv.requests.storage: 100Gi}
  deny: [storage-shrink]
- {name: another class for a TiKV that never had a store, then: *storeless, edit: {spec.tikv.storageClassName: local}, warn: [storage-change-ignored], says: never came up}
- {name: a smaller volume while the stores are unknown, then: {status.tikv: {synced: false, statefulSet: {replicas: 3}}}, edit: {spec.tikv.requests.storage: 1Gi}, deny: [storage-shrink]}

- {name: a smaller volume under enablePVCReplace, given: &replacing {spec.enablePVCReplace: true}, edit: {spec.tikv.requests.storage: 100Gi}, warn: [storage-shrink]}
- {name: another class under enablePVCReplace, given: *replacing, edit: {spec.pd.storageClassName: local}}
- name: a volume for the Raft log under enablePVCReplace
  given: *replacing
  edit: {spec.tikv.storageVolumes: *scratch, spec.tikv.config: "[raft-engine]\ndir = '/scratch'"}
- {name: enablePVCReplace with no spare, given: *replacing, edit: {spec.tikv.storageVolumes: *scratch, spec.tikv.spareVolReplaceReplicas: 0}, deny: [volume-layout-change]}
- name: a volume for a suspended TiKV
  given: &asleep {spec.suspendAction.suspendStatefulSet: true}
  sets: none
  edit: {spec.tikv.storageVolumes: *scratch}
- {name: a volume while its StatefulSet is still there, given: *asleep, edit: {spec.tikv.storageVolumes: *scratch}, deny: [volume-layout-change]}

- {name: a clone lets go of its origin, given: &clone {spec.cluster.name: elder}, edit: {spec.cluster: null}}
- {name: and takes it up again, then: {status.pd.peerMembers.elder-pd-0: {name: elder-pd-0, health: true}}, edit: *clone}
- {name: a cluster with no PD lets go, given: {spec.cluster.name: elder, spec.pd: null}, edit: {spec.cluster: null}, deny: [identity-change]}
- {name: leave microservice mode, given: &micro {spec.pd.mode: ms, spec.pdms: [{name: tso, replicas: 2}, {name: scheduling, replicas: 1}]}, edit: {spec.pd.mode: null, spec.pdms: null}}
- name: drop one microservice
  given: *micro
  then: {status.pdms.tso: {name: tso, statefulSet: {replicas: 2}}}
  edit: {spec.pdms: [{name: scheduling, replicas: 1}]}
  deny: [component-removed]
- name: TiFlash with the placement rules that it needs
  given: {spec.pd.config: "[replication]\nenable-placement-rules = false"}
  edit:
    spec.pd.config: "[replication]\nenable-placement-rules = true"
    spec.tiflash: &flash {replicas: 1, storageClaims: [{resources: {requests: {storage: 1Gi}}}]}

# Surprises.
- name: TiFlash back from 0 on a retired claim
  given: {spec.tiflash: {replicas: 0, storageClaims: [{resources: {requests: {storage: 1Gi}}}]}}
  others:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data0-shop-tiflash-0, annotations: {tidb.pingcap.com/pvc-defer-deleting: "2026-01-01T00:00:00Z"}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  edit: {spec.tiflash: *flash}
  deny: [volumes-exist]
- {name: grow the volumes and scale in, given: {spec.tikv.replicas: 5}, edit: {spec.tikv.replicas: 4, spec.tikv.requests.storage: 300Gi}, warn: [scale-in-during-rollout, tikv-quorum-loss]}
- {name: preferIPv6 on a running cluster, edit: {spec.preferIPv6: true}, warn: [identity-change]}
