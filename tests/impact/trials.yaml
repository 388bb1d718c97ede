# The edits that `hack/e2e impact` makes under the real tidb-operator. What they restart is in observed.txt.

# No component has a pod, so each new template is written at once, and none has to work.
spec:
  version: v8.5.2
  configUpdateStrategy: RollingUpdate
  pd: {replicas: 0, config: "", requests: {storage: 1Gi}, storageVolumes: &log [{name: log, storageSize: 1Gi, mountPath: /log}]}
  tikv: {replicas: 0, config: "", requests: {storage: 1Gi}, storageVolumes: *log}
  tidb: {replicas: 0, config: "", service: {type: LoadBalancer}, storageVolumes: *log}
  tiflash: {replicas: 0, storageClaims: [{resources: {requests: {storage: 1Gi}}}]}
  ticdc: {replicas: 0, config: "per-table-memory-quota = 1", storageVolumes: *log}
  tiproxy: {replicas: 0, config: "", storageVolumes: *log}
  discovery: {additionalVolumes: [{name: annotations, emptyDir: {}}]}

# `given` changes the spec above. Each field of the CRD in `blocks` then gets its value from `values`, one at a time,
# and so does each of `edits`. `reaches` lists the components that the operator gets to, in its order.
settings:
  - name: plain
    blocks: [spec, pd, tikv, tidb, tiflash, ticdc, tiproxy, discovery]
    reaches: &most [pd, tiproxy, tiflash, tikv, tidb, ticdc]
    edits:
      metadata.labels.team: payments
      metadata.annotations.note: text
      spec.tikv.limits.storage: 1Gi
      spec.pd.limits.storage: 1Gi
      spec.tiflash.limits.storage: 1Gi
      spec.tikv.requests.storage: 2Gi
  - name: spelled out
    reaches: *most
    edits:
      spec.schedulerName: default-scheduler
      spec.dnsPolicy: ClusterFirst
      spec.podSecurityContext: {}
      spec.affinity: {}
      spec.timezone: UTC
      spec.startScriptVersion: v1
      spec.helper.image: busybox:1.26.2
      spec.pd.terminationGracePeriodSeconds: 30
      spec.pd.readinessProbe: {}
      spec.pd.config: "# a comment"
      spec.pd.startTimeout: 30
      spec.tikv.version: v8.5.2
      spec.tikv.securityContext: {privileged: false}
      spec.tikv.dataSubDir: ./
      spec.tikv.requests.storage: 1024Mi
      spec.tidb.readinessProbe: {type: tcp, initialDelaySeconds: 10, periodSeconds: 10}
      spec.tidb.separateSlowLog: true
      spec.tidb.slowLogTailer: {}
      spec.tidb.binlogEnabled: false
      spec.tidb.config: {log: {file: {max-backups: 3}}}
      spec.tiflash.initializer: {}
  - name: in place
    given: {spec.configUpdateStrategy: InPlace}
    reaches: *most
    edits:
      spec.configUpdateStrategy: ""
      spec.clusterDomain: cluster.local
      spec.enableDynamicConfiguration: true
      spec.preferIPv6: true
      spec.startScriptVersion: v2
      spec.pd.config: &config "[log]\nlevel = 'warn'"
      spec.pd.dataSubDir: data
      spec.tikv.config: *config
      spec.tidb.config: *config
      spec.tidb.plugins: [audit]
      spec.tiflash.config.proxy: *config
      spec.ticdc.config: "per-table-memory-quota = 2"
  - name: leaving in place
    given: {spec.configUpdateStrategy: InPlace}
    reaches: *most
    edits: {spec.configUpdateStrategy: RollingUpdate}
  - name: TiCDC's flags
    given: {spec.configUpdateStrategy: InPlace, spec.ticdc.config: null}
    reaches: *most
    edits: {spec.ticdc.config: "log-level = 'warn'", spec.ticdc.config.gcTTL: 60}
  - name: scripts v2
    given: {spec.startScriptVersion: v2}
    reaches: *most
    edits:
      spec.startScriptV2FeatureFlags: [BashShebang]
      spec.clusterDomain: cluster.local
      spec.enableDynamicConfiguration: true
      spec.pdAddresses: ["http://shop-pd.e2e-shop:2379"]
      spec.preferIPv6: true
      spec.pd.startTimeout: 60
      spec.pd.initWaitTime: 5
      spec.pd.startUpScriptVersion: v1
      spec.tidb.arguments: [--token-limit=5]
      spec.tidb.binlogEnabled: true
  - name: flags v2
    given: {spec.startScriptVersion: v2, spec.pdAddresses: ["http://shop-pd.e2e-shop:2379"], spec.startScriptV2FeatureFlags: [NoWaitDNS]}
    reaches: *most
    edits:
      spec.startScriptV2FeatureFlags: []
      spec.startScriptV2FeatureFlags.1: PreferPDAddressesOverDiscovery
  - name: DNS match v2
    given: {spec.startScriptVersion: v2, spec.startScriptV2FeatureFlags: [WaitForDnsNameIpMatch]}
    reaches: *most
    edits: {spec.startScriptV2FeatureFlags: [], spec.pd.initWaitTime: 5, spec.pd.startTimeout: 60}
  - name: sidecars
    given:
      spec.tikv.separateRaftLog: true
      spec.tikv.separateRocksDBLog: true
      spec.tidb.separateSlowLog: false
      spec.tidb.customizedStartupProbe: {image: probe, binaryName: probe}
      spec.topologySpreadConstraints: [{topologyKey: zone}]
    reaches: *most
    edits:
      spec.helper.image: busybox:1.36
      spec.helper.imagePullPolicy: Always
      spec.tikv.raftLogVolumeName: log
      spec.tikv.rocksDBLogVolumeName: log
      spec.tikv.logTailer.limits: {cpu: 1}
      spec.tikv.logTailer.securityContext: {runAsUser: 1000}
      spec.tidb.slowLogTailer.limits: {cpu: 1}
      spec.tidb.slowLogTailer.image: busybox:1.36
      spec.tidb.slowLogVolumeName: log
      spec.tidb.customizedStartupProbe.args: [-v]
      spec.tidb.customizedStartupProbe.binaryName: other
      spec.tidb.customizedStartupProbe.image: other
      spec.tidb.customizedStartupProbe.failureThreshold: 9
      spec.tidb.customizedStartupProbe.initialDelaySeconds: 9
      spec.tidb.customizedStartupProbe.periodSeconds: 9
      spec.tidb.customizedStartupProbe.successThreshold: 9
      spec.tidb.customizedStartupProbe.timeoutSeconds: 9
      spec.topologySpreadConstraints.0.maxSkew: 2
      spec.topologySpreadConstraints.0.minDomains: 2
      spec.topologySpreadConstraints.0.nodeAffinityPolicy: Ignore
      spec.topologySpreadConstraints.0.matchLabels: {app.kubernetes.io/component: other}
  - name: class of Service
    given: {spec.tidb.service.type: ClusterIP}
    reaches: *most
    edits: {spec.pd.service: &class {type: LoadBalancer, loadBalancerClass: example.com/other}, spec.tidb.service: *class}
  - name: client TLS
    given: {spec.tidb.tlsClient.enabled: true}
    reaches: *most
    edits:
      spec.pd.tlsClientSecretName: other
      spec.tidb.tlsClient.disableClientAuthn: true
      spec.tidb.tlsClient.skipInternalClientCA: true
      spec.tiproxy.sslEnableTiDB: true
      spec.tiproxy.tlsClientSecretName: other
      spec.tiproxy.certLayout: v1
      metadata.annotations: {tidb.tidb.pingcap.com/skip-tls-when-connect-tidb: ""}
  # TiDB waits for a Pump that runs, and TiKV for the microservices. Our PD has none, so status vouches for them.
  - name: Pump
    given: {<<: &few {spec.tiproxy: null, spec.tiflash: null, spec.tikv: null, spec.tidb: null, spec.ticdc: null}, spec.pump: {replicas: 0, config: "", requests: {storage: 1Gi}}}
    blocks: [spec, pump]
    reaches: [pd, pump]
  - name: microservices
    given: {<<: *few, spec.pd.mode: ms, spec.pdms: [{name: tso, replicas: 0, config: "", storageVolumes: *log}], status.pdms.tso: {name: tso, synced: true}}
    blocks: [spec, pdms]
    reaches: [tso, pd]

# By the field's path, or else by its path below its block. One with fields of its own is not gone into if it is here.
values:
  additionalContainers: [{name: agent, image: agent}]
  additionalVolumeMounts: [{name: annotations, mountPath: /info}]
  spec.ticdc.additionalVolumeMounts: [{name: ticdc-log, mountPath: /info}]
  additionalVolumes: [{name: scratch, emptyDir: {}}]
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
  annotations: {note: text}
  arguments: [--token-limit=5]
  automountServiceAccountToken: false
  baseImage: example.com/other
  binlogEnabled: true
  bootstrapSQLConfigMapName: sql
  certLayout: v1
  claims: &claims [{name: gpu}]
  cluster: {name: shop, namespace: e2e-shop}
  clusterDomain: cluster.local
  config: *config
  spec.ticdc.config: "per-table-memory-quota = 2"
  spec.tiflash.config.config: *config
  spec.tiflash.config.proxy: *config
  configUpdateStrategy: InPlace
  customizedStartupProbe: {image: probe, binaryName: probe}
  dataSubDir: data
  dnsConfig: {searches: [example.com]}
  dnsPolicy: Default
  enableDashboardInternalProxy: true
  enableDynamicConfiguration: true
  enableNamedStatusPort: true
  enablePVCReplace: true
  enablePVReclaim: true
  env: [{name: A, value: b}]
  envFrom: [{configMapRef: {name: settings}}]
  evictLeaderTimeout: 1m
  failover.recoverByUID: some-uid
  gracefulShutdownTimeout: 1m
  helper.image: busybox:1.36
  helper.imagePullPolicy: Always
  hostNetwork: true
  image: example.com/other:v8.5.2
  imagePullPolicy: Always
  imagePullSecrets: [{name: registry}]
  initContainers: [{name: prepare, image: prepare}]
  initWaitTime: 5
  initializer.createPassword: true
  initializer.claims: *claims
  initializer.limits: &cpu {cpu: 1}
  initializer.requests: *cpu
  initializer.securityContext: &user {runAsUser: 1000}
  labels: {team: payments}
  lifecycle: {preStop: {exec: {command: [sleep, "1"]}}}
  limits: *cpu
  livenessProbe: {periodSeconds: 9}
  logTailer.claims: *claims
  logTailer.limits: *cpu
  logTailer.requests: *cpu
  logTailer.securityContext: *user
  maxFailoverCount: 1
  mode: ms
  mountClusterClientSecret: true
  nodeSelector: {disk: ssd}
  pdAddresses: ["http://shop-pd.e2e-shop:2379"]
  plugins: [audit]
  podManagementPolicy: OrderedReady
  podSecurityContext: {fsGroup: 1000}
  preferIPv6: true
  priorityClassName: database
  privileged: true
  pvReclaimPolicy: Delete
  raftLogVolumeName: log
  readinessProbe.initialDelaySeconds: 9
  readinessProbe.periodSeconds: 9
  readinessProbe.type: command
  recoverFailover: true
  requests: {cpu: 1, storage: 1Gi}
  rocksDBLogVolumeName: log
  scalePolicy.scaleInParallelism: 2
  scalePolicy.scaleOutParallelism: 2
  schedulerName: volcano
  securityContext: *user
  separateRaftLog: true
  separateRocksDBLog: true
  separateSlowLog: false
  service.additionalPorts: [{name: extra, port: 4001}]
  service.annotations: {note: text}
  service.clusterIP: ""
  service.exposeStatus: false
  service.externalTrafficPolicy: Local
  service.labels: {team: payments}
  service.loadBalancerIP: 192.0.2.1
  service.loadBalancerSourceRanges: [192.0.2.0/24]
  service.mysqlNodePort: 30400
  service.port: 4002
  service.portName: other
  service.statusNodePort: 30401
  service.type: NodePort
  serviceAccount: database
  services: [{name: pd, type: NodePort}]
  setTimeZone: true
  slowLogTailer.claims: *claims
  slowLogTailer.image: busybox:1.36
  slowLogTailer.imagePullPolicy: Always
  slowLogTailer.limits: *cpu
  slowLogTailer.requests: *cpu
  slowLogTailer.securityContext: *user
  slowLogVolumeName: log
  spareVolReplaceReplicas: 2
  sslEnableTiDB: true
  startScriptV2FeatureFlags: [BashShebang]
  startScriptVersion: v2
  startTimeout: 60
  startUpScriptVersion: v1
  statefulSetUpdateStrategy: OnDelete
  storageClaims.0.resources: {requests: {storage: 2Gi}}
  storageClaims.0.storageClassName: e2e
  storageClaims.0.volumeAttributesClassName: fast
  storageClassName: e2e
  storageVolumes.0.mountPath: /other
  storageVolumes.0.name: other
  storageVolumes.0.storageClassName: e2e
  storageVolumes.0.storageSize: 2Gi
  storageVolumes.0.volumeAttributesClassName: fast
  storeLabels: [rack]
  terminationGracePeriodSeconds: 60
  timezone: Asia/Tokyo
  tlsClient.disableClientAuthn: true
  tlsClient.enabled: true
  tlsClient.skipInternalClientCA: true
  tlsClientSecretName: other
  tlsClientSecretNames: [other]
  tlsCluster.enableDiscoveryMTLS: true
  tlsCluster.enabled: true
  tokenBasedAuthEnabled: true
  tolerations: [{key: database, operator: Exists}]
  topologySpreadConstraints: [{topologyKey: zone}]
  version: v8.5.3
  volumeAttributesClassName: fast
  waitLeaderTransferBackTimeout: 1m
  acrossK8s: true

# These count as restarting.
untried:
  tlsCluster.enabled: The operator loses PD, which has no certificate here
  acrossK8s: The operator looks for PD's pods, and TiProxy refuses it
  storageVolumes.0.name: Kubernetes refuses a template that mounts a claim which its StatefulSet lacks
  privileged: The API server need not allow it
  claims: &no-claim Kubernetes refuses a container's claim, since the operator gives the pod none
  initializer.claims: *no-claim
  slowLogTailer.claims: *no-claim
  spec.tiflash.logTailer.claims: *no-claim

# These say how many pods there are, or when the operator acts, and are in no template. A Service's class cannot be
# changed, so it is tried together with its type.
apart: [replicas, name, paused, recoveryMode, suspendAction, service.loadBalancerClass]
