# A managed cluster's spec that Kubernetes takes, with a value in most places where it can refuse one.
# `tests/admission/oracle.rs` edits it at random.
version: v8.5.2
helper: {image: "busybox:1.36", imagePullPolicy: Always}
tlsCluster: {enabled: true}
labels: {example.com/team: db}
annotations: {example.com/note: any text}
nodeSelector: {pool: db}
imagePullSecrets: [{name: registry}]
dnsPolicy: ClusterFirst
dnsConfig: {nameservers: [10.0.0.1], searches: [example.com], options: [{name: ndots, value: "2"}]}
tolerations:
  - {key: db, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 10}
  - {operator: Exists}
topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, minDomains: 2, nodeAffinityPolicy: Honor, matchLabels: {a: b}}]
podSecurityContext:
  runAsUser: 1000
  fsGroup: 1000
  fsGroupChangePolicy: Always
  supplementalGroups: [5]
  seccompProfile: {type: Localhost, localhostProfile: a/b}
  sysctls: [{name: net.core.somaxconn, value: "1024"}]
pd:
  replicas: 3
  config: ""
  requests: {storage: 1Gi, cpu: "1", memory: 1Gi}
  limits: {cpu: "2", memory: 2Gi, example.com/gpu: "1", hugepages-2Mi: 4Mi}
  storageClassName: fast
  hostNetwork: true
  podSecurityContext: {runAsGroup: 1}
  readinessProbe: {initialDelaySeconds: 1, periodSeconds: 1}
  service: {type: NodePort, portName: client, labels: {a: b}, annotations: {a: b}}
  additionalContainers:
    - {name: pd, env: [{name: A, value: b}], livenessProbe: {tcpSocket: {port: client}}}
    - {name: agent, image: agent, ports: [{name: agent, containerPort: 9, hostPort: 9, protocol: UDP}]}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: a, operator: In, values: [b]}, {key: c, operator: Gt, values: ["1"]}]
            matchFields: [{key: metadata.name, operator: NotIn, values: [node]}]
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 1, preference: {matchExpressions: [{key: a, operator: Exists}]}}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: zone
          namespaces: [db]
          matchLabelKeys: [x]
          mismatchLabelKeys: [z]
          labelSelector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: DoesNotExist}]}
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, podAffinityTerm: {topologyKey: zone, namespaceSelector: {matchLabels: {a: b}}}}
tikv:
  replicas: 3
  config: ""
  requests: {storage: 1Gi}
  separateRaftLog: true
  raftLogVolumeName: log
  logTailer: {requests: {cpu: 10m}, limits: {cpu: 20m}}
  storageVolumes: [{name: log, storageSize: 1Gi, mountPath: /log, storageClassName: fast}]
  securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [NET_ADMIN]}, appArmorProfile: {type: RuntimeDefault}}
  additionalVolumeMounts:
    - {name: a, mountPath: /a, subPath: x, readOnly: true, recursiveReadOnly: IfPossible}
    - {name: b, mountPath: /b, mountPropagation: HostToContainer}
  additionalVolumes:
    - {name: a, configMap: {name: a, defaultMode: 420, items: [{key: a, path: a, mode: 420}]}}
    - {name: b, hostPath: {path: /b, type: Directory}}
    - {name: c, secret: {secretName: c}}
    - {name: d, emptyDir: {sizeLimit: 1Gi}}
    - {name: e, nfs: {server: e, path: /e}}
    - {name: f, csi: {driver: example.com, nodePublishSecretRef: {name: f}}}
    - {name: g, persistentVolumeClaim: {claimName: g}}
    - name: h
      ephemeral:
        volumeClaimTemplate:
          metadata: {labels: {a: b}}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: PersistentVolumeClaim, name: a}}
    - name: i
      projected:
        sources:
          - serviceAccountToken: {path: token, expirationSeconds: 600}
          - secret: {name: a, items: [{key: a, path: a}]}
          - downwardAPI:
              items:
                - {path: b, fieldRef: {fieldPath: metadata.labels}}
                - {path: c, resourceFieldRef: {containerName: tikv, resource: limits.cpu, divisor: 1m}}
tidb:
  replicas: 2
  config: ""
  terminationGracePeriodSeconds: 60
  lifecycle: {preStop: {sleep: {seconds: 40}}, postStart: {exec: {command: [a]}}}
  slowLogTailer: {limits: {memory: 50Mi}}
  env:
    - {name: A, value: b}
    - {name: B, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a']"}}}
    - {name: C, valueFrom: {secretKeyRef: {name: a, key: b}}}
    - {name: D, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}
  envFrom: [{prefix: A_, configMapRef: {name: a}}]
  service:
    type: LoadBalancer
    externalTrafficPolicy: Local
    loadBalancerClass: example.com/fast
    loadBalancerSourceRanges: [10.0.0.0/8]
    port: 3306
    mysqlNodePort: 30306
    additionalPorts: [{name: agent, port: 9, targetPort: agent, protocol: UDP, appProtocol: http}]
  initContainers:
    - {name: first, image: first, resources: {requests: {cpu: "1"}, limits: {cpu: "1"}}}
    - {name: proxy, image: proxy, restartPolicy: Always, startupProbe: {grpc: {port: 1}, failureThreshold: 3}}
  additionalContainers:
    - name: agent
      image: agent
      ports: [{name: agent, containerPort: 9}]
      resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
      volumeMounts: [{name: slowlog, mountPath: /log}]
      readinessProbe: {httpGet: {port: agent, scheme: HTTPS, httpHeaders: [{name: A, value: b}]}, successThreshold: 2}
      livenessProbe: {exec: {command: [a]}, terminationGracePeriodSeconds: 1}
tiflash:
  replicas: 1
  privileged: true
  annotations: {tidb.pingcap.com/sysctl-init: "true"}
  storageClaims: [{resources: {requests: {storage: 1Gi}}, storageClassName: fast}]
