# The specs whose rendering is pinned in rendered.yaml. Add to them; change nothing that is here.
- metadata: {namespace: db, name: plain, uid: u}
  spec:
    version: v8.5.1
    pd: {replicas: 3, requests: {storage: 1Gi}}
    tikv: {replicas: 3, requests: {storage: 1Gi}}
    tidb: {replicas: 1}
    tiflash: {replicas: 1, storageClaims: [{resources: {requests: {storage: 1Gi}}}]}
- metadata: {namespace: db, name: full, uid: u, labels: {app.kubernetes.io/instance: other}}
  spec:
    version: v7.5.4
    timezone: Asia/Tokyo
    clusterDomain: cluster.local
    preferIPv6: true
    enableDynamicConfiguration: true
    tlsCluster: {enabled: true}
    helper: {image: "alpine:3.20", imagePullPolicy: Always}
    imagePullSecrets: [{name: registry}]
    schedulerName: volcano
    priorityClassName: high
    serviceAccount: database
    labels: {team: a}
    annotations: {tidb.pingcap.com/sysctl-init: "true"}
    nodeSelector: {disk: ssd}
    tolerations: [{key: dedicated, operator: Exists}]
    topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone}]
    pd:
      replicas: 3
      requests: {storage: 1Gi, cpu: 0.5, memory: 1024Mi}
      dataSubDir: "it's here"
      initWaitTime: 2
      mountClusterClientSecret: true
      enableDashboardInternalProxy: true
      config: {schedule: {low-space-ratio: 1}, replication: {location-labels: [zone]}}
      service: {type: NodePort, port: 2379}
      additionalContainers: [{name: pd, lifecycle: {preStop: {exec: {command: ["true"]}}}}, {name: agent, image: agent}]
    tikv:
      replicas: 3
      requests: {storage: 100Gi}
      limits: {storage: 100Gi, cpu: 4}
      privileged: true
      enableNamedStatusPort: true
      separateRocksDBLog: true
      separateRaftLog: true
      raftLogVolumeName: logs
      logTailer: {limits: {memory: 50Mi}}
      storageVolumes: [{name: logs, storageSize: 1Gi, mountPath: /var/logs}]
      podSecurityContext: {fsGroup: 1, sysctls: [{name: net.core.somaxconn, value: "32768"}]}
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname}]}}
      readinessProbe: {initialDelaySeconds: 3, periodSeconds: 7}
      terminationGracePeriodSeconds: 60
      env: [{name: TZ, value: ignored}, {name: STORE_LABELS, value: rack=1}]
      config: |
        [rocksdb]
        wal-dir = "/var/logs/\"wal\""
    tidb:
      replicas: 1
      hostNetwork: true
      dnsConfig: {options: [{name: ndots, value: "2"}]}
      automountServiceAccountToken: false
      tlsClient: {enabled: true}
      tokenBasedAuthEnabled: true
      bootstrapSQLConfigMapName: seed
      initializer: {createPassword: true}
      plugins: [audit-1]
      arguments: [--lease, 45s]
      readinessProbe: {type: command}
      lifecycle: {preStop: {exec: {command: [sleep, "10"]}}}
      envFrom: [{configMapRef: {name: settings}}]
      securityContext: {runAsUser: 1000}
      initContainers: [{name: warm, image: warm}]
      additionalVolumes: [{name: slow, emptyDir: {}}]
      additionalVolumeMounts: [{name: slow, mountPath: /slow}]
      slowLogVolumeName: slow
      service: {type: LoadBalancer, port: 3306, mysqlNodePort: 30306, loadBalancerSourceRanges: [192.0.2.0/24]}
    tiflash:
      replicas: 1
      version: v5.2.1
      storageClaims: [{resources: {requests: {storage: 1Gi}}}, {resources: {requests: {storage: 2Gi}}}]
      config: {config: "[security]\ncert_allowed_cn = ['tidb']", proxy: {log-level: warn}}
