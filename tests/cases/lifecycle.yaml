- {name: turn TLS on, edit: {spec.tlsCluster.enabled: true}, deny: [tls-toggle]}
- {name: turn TLS off, given: {spec.tlsCluster.enabled: true}, edit: {spec.tlsCluster: null}, deny: [tls-toggle]}
- {name: turn TLS on with one PD, given: {spec.pd.replicas: 1}, edit: {spec.tlsCluster.enabled: true}, warn: [tls-toggle]}
- {name: turn TLS on before PD has shrunk to one, then: {spec.pd.replicas: 1}, edit: {spec.tlsCluster.enabled: true}, deny: [tls-toggle]}
- {name: spell TLS off and secure the clients, edit: {spec.tlsCluster.enabled: false, spec.tidb.tlsClient.enabled: true}}
- name: undo a TLS flip that never rolled out
  then: {spec.tlsCluster.enabled: true, status.pd.synced: false}
  edit: {spec.tlsCluster.enabled: false}

- {name: a patch downgrade, edit: {spec.version: v8.5.1}, deny: [patch-rollback], says: override}
- {name: back one minor release, edit: {spec.version: v8.4.0}, deny: [version-downgrade]}
- {name: a downgrade with no status, then: {status: null}, edit: {spec.version: v7.5.0}, deny: [version-downgrade], warn: [restart-while-degraded], says: check --live}
- name: a downgrade by dropping an override
  given: {spec.tikv.version: v8.5.3}
  edit: {spec.tikv.version: null}
  deny: [patch-rollback]
- {name: an upgrade to a two-digit patch, edit: {spec.version: v8.5.10}}
- {name: another registry, edit: {spec.pd.baseImage: "example.com:5000/pd"}}
- {name: a tag that is no version, edit: {spec.version: nightly}, warn: [version-downgrade]}
- {name: undo an upgrade that has not begun, then: {spec.version: v8.5.3}, edit: {spec.version: v8.5.2}}
- name: undo a tag that never came up
  then: &rolling
    spec.version: v8.5.22
    status.pd.image: pingcap/pd:v8.5.22
    status.pd.statefulSet: {replicas: 3, updatedReplicas: 1, currentRevision: a, updateRevision: b}
    status.pd.members.shop-pd-2.health: false
  edit: {spec.version: v8.5.2}
- name: undo an upgrade that one member runs
  then: {<<: *rolling, status.pd.members.shop-pd-2.health: true}
  edit: {spec.version: v8.5.2}
  deny: [patch-rollback]
- name: after a tag that never came up, take PD below what the others run
  then: *rolling
  edit: {spec.version: v8.5.2, spec.pd.version: v6.5.0}
  deny: [version-downgrade]
  warn: [version-skew]
- name: an override for a patch does not cover a release
  edit:
    spec.version: v6.5.0
    "@tidb-guard.dev/override": patch-rollback
    "@tidb-guard.dev/override-reason": a regression
    "@tidb-guard.dev/override-until": SOON
  deny: [version-downgrade]

- {name: remove TiDB while it runs, edit: {spec.tidb: null}, deny: [component-removed]}
- name: remove TiFlash while a store drains
  given: {spec.tiflash: &tiflash {replicas: 1, storageClaims: [{resources: {requests: {storage: 1Gi}}}]}}
  then: {spec.tiflash.replicas: 0, status.tiflash.stores.0.state: Offline}
  edit: {spec.tiflash: null}
  deny: [component-removed]
- {name: remove a drained TiFlash, given: {spec.tiflash: *tiflash, spec.tiflash.replicas: 0}, edit: {spec.tiflash: null}}
- {name: add TiFlash, edit: {spec.tiflash: *tiflash}}

- {name: a GitOps tool sets the instance label, edit: {"#app.kubernetes.io/instance": apps}, deny: [identity-change]}
- {name: the instance label equal to the name, edit: {"#app.kubernetes.io/instance": shop}}
- {name: undo an instance label that never applied, given: {"#app.kubernetes.io/instance": apps}, edit: {metadata.labels: null}}
- {name: a first cluster domain, edit: {spec.clusterDomain: cluster.local}, warn: [identity-change]}
- {name: another cluster domain, given: {spec.clusterDomain: a.local}, edit: {spec.clusterDomain: b.local}, deny: [identity-change]}
- {name: join another cluster, given: {spec.cluster.name: a}, edit: {spec.cluster.name: b}, deny: [identity-change]}
- {name: spell out the joined namespace, given: {spec.cluster.name: a}, edit: {spec.cluster.namespace: NAMESPACE}}

- name: shrink while suspended
  given: {spec.tikv.replicas: 4, spec.suspendAction.suspendStatefulSet: true}
  edit: {spec.tikv.replicas: 3}
  deny: [suspend-unsafe]
  warn: [tikv-quorum-loss]
- name: shrink and resume at once
  given: {spec.tikv.replicas: 4, spec.suspendAction.suspendStatefulSet: true}
  edit: {spec.tikv.replicas: 3, spec.suspendAction: null}
  deny: [suspend-unsafe]
  warn: [tikv-quorum-loss]
- name: shrink TiDB and grow TiKV while suspended
  given: {spec.suspendAction.suspendStatefulSet: true}
  edit: {spec.tidb.replicas: 1, spec.tikv.replicas: 4}
- {name: suspend PD alone, edit: {spec.pd.suspendAction.suspendStatefulSet: true}, deny: [suspend-unsafe]}
- {name: suspend everything, edit: {spec.suspendAction.suspendStatefulSet: true}}
- name: a downgrade by a sidecar with the server's name
  edit: {spec.tikv.additionalContainers: [{name: tikv, image: "pingcap/tikv:v7.5.0"}]}
  deny: [version-downgrade]
  warn: [version-skew]
- name: a first cluster domain, which the joined cluster's reference has already
  given: {spec.cluster: {name: main, clusterDomain: a.local}}
  edit: {spec.clusterDomain: a.local}
  warn: [identity-change]
- name: undo a cluster domain on which PD's rollout is stuck
  then:
    spec.clusterDomain: cluster.locl
    status.pd.statefulSet: {replicas: 3, updatedReplicas: 1, currentRevision: a, updateRevision: b}
  edit: {spec.clusterDomain: null}
- name: remove a suspended TiDB
  then: {spec.tidb.suspendAction.suspendStatefulSet: true, status.tidb: {phase: Suspend}}
  edit: {spec.tidb: null}
- name: revert a stuck TiKV rollout to below what every store has run
  then:
    spec.tikv.version: v8.5.22
    status.tikv.image: pingcap/tikv:v8.5.22
    status.tikv.statefulSet: {replicas: 3, updatedReplicas: 1, currentRevision: a, updateRevision: b}
    status.tikv.stores.2.state: Down
  pods: {tikv: [stopped, stopped, stuck]}
  pd: {cluster-version: 8.5.2, replication: {max-replicas: 3}}
  edit: {spec.tikv.version: v7.5.0}
  deny: [version-downgrade]
  warn: [restart-while-degraded, version-skew]
- name: a new cluster with a neighbour's instance label
  create: true
  neighbours: {blog: billing}
  edit: {"#app.kubernetes.io/instance": billing}
  deny: [identity-shared]
  warn: [identity-change]
  says: TidbCluster blog
- name: a new cluster whose name is a neighbour's instance label
  create: true
  neighbours: {blog: shop}
  deny: [identity-shared]
  says: another name
- name: a new cluster whose instance label is a neighbour's name
  create: true
  neighbours: {blog: null}
  edit: {"#app.kubernetes.io/instance": blog}
  deny: [identity-shared]
  warn: [identity-change]
- name: a new cluster beside one with a label of its own
  create: true
  neighbours: {blog: billing}
- name: an edit to a cluster that already shares its label
  neighbours: {blog: shop}
  edit: {spec.tidb.replicas: 3}
