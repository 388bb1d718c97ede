# Kubernetes would refuse an object. `oracle.rs` covers the fields; these show the messages, and tidb-operator's pods.
- {name: an inherited toleration with no such effect, edit: {spec.tolerations: &never [{key: a, effect: Never}]}, deny: [spec-invalid], says: "spec.tolerations[0].effect"}
- {name: an edit beside a bad toleration, given: {spec.tolerations: *never}, edit: {spec.tidb.limits.cpu: 1}}
- {name: a label with a space, edit: {spec.tidb.labels: {a b: c}}, deny: [spec-invalid], says: Kubernetes would refuse the pod}
- {name: a mount with no volume, edit: {spec.tikv.additionalVolumeMounts: [{name: certs, mountPath: /certs}]}, deny: [spec-invalid], says: "spec.tikv.additionalVolumeMounts[0].name"}
- name: a mount on the slow log's path
  edit: {spec.tidb.additionalVolumes: &logs [{name: logs, emptyDir: {}}], spec.tidb.additionalVolumeMounts: &mount [{name: logs, mountPath: /var/log/tidb}]}
  deny: [spec-invalid]
- {name: the same with no slow log sidecar, edit: {spec.tidb.additionalVolumes: *logs, spec.tidb.additionalVolumeMounts: *mount, spec.tidb.separateSlowLog: false}}
- {name: a sidecar that mounts a built-in volume, edit: {spec.tikv.additionalContainers: [{name: a, image: a, volumeMounts: [{name: tikv, mountPath: /a}, {name: config, mountPath: /b}]}]}}
- {name: a traffic policy for a ClusterIP Service, edit: {spec.tidb.service.externalTrafficPolicy: Local}, deny: [spec-invalid]}
- {name: back to ClusterIP with the policy left, given: {spec.tidb.service: &balanced {type: LoadBalancer, externalTrafficPolicy: Local}}, edit: {spec.tidb.service.type: ClusterIP}}
- name: the same while the node port goes
  given: {spec.tidb.service: {type: NodePort, externalTrafficPolicy: Local, mysqlNodePort: 30020}}
  edit: {spec.tidb.service: &left {type: ClusterIP, externalTrafficPolicy: Local}}
- {name: a later change that sends the policy again, given: {spec.tidb.service: *left}, edit: {spec.tidb.service.port: 3306}, deny: [spec-invalid]}
- {name: a patch that tunes TiDB's probe, edit: {spec.tidb.additionalContainers: [{name: tidb, image: "pingcap/tidb:v8.5.2", readinessProbe: {timeoutSeconds: 5}}]}}
- name: a volume for Pump
  given: {spec.version: v7.5.5, spec.pump: {replicas: 1, requests: {storage: 1Gi}, config: ""}}
  edit: {spec.pump.additionalVolumes: *logs, spec.pump.additionalVolumeMounts: *mount}
  warn: [setting-ignored]
- {name: a class for a live load balancer, given: {spec.tidb.service: *balanced}, edit: {spec.tidb.service.loadBalancerClass: example.com/a}, warn: [spec-invalid]}
- {name: an unusual node port, edit: {spec.tidb.service: {type: NodePort, mysqlNodePort: 4000}}, warn: [spec-invalid]}
- {name: memory in thousandths, edit: {spec.tidb.limits.memory: 16m}, deny: [spec-invalid], says: 16Mi}
- {name: memory as Kubernetes writes 1.1Gi, edit: {spec.tidb.limits.memory: 1181116006400m}}
- {name: more replicas than ordinals, install: managed, edit: {spec.tidb.replicas: 10001}, deny: [spec-invalid]}

# A pod could not start.
- {name: a tag inside baseImage, edit: {spec.tikv.baseImage: "pingcap/tikv:v8.5.3"}, deny: [image-unusable], says: move the tag}
- {name: a port inside baseImage, edit: {spec.tikv.baseImage: "example.com:5000/tikv"}}
- {name: a space in a sidecar's image, edit: {spec.tidb.initContainers: [{name: a, image: "busybox: 1"}]}, deny: [image-unusable]}
- {name: a version with no v, edit: {spec.version: 8.5.3}, warn: [image-unusable], says: write v8.5.3}
- {name: TiProxy on the cluster's version, edit: {spec.tiproxy.replicas: 1}, warn: [image-unusable]}
- {name: TiProxy on its own, edit: {spec.tiproxy: {replicas: 1, version: v1.3.0}}}
- {name: a selector that no node has, edit: {spec.nodeSelector.pool: bd}, warn: [pod-cannot-start], says: no node has pool=bd}
- {name: a pool whose taint is not tolerated, edit: {spec.tikv.nodeSelector.pool: db}, warn: [pod-cannot-start], says: taint}
- {name: a pool whose taint is, edit: {spec.tikv.nodeSelector.pool: db, spec.tikv.tolerations: [{key: db, value: only}]}}
- name: an affinity that no node meets
  edit: {spec.tidb.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: NotIn, values: [ssd]}]}]}
  warn: [pod-cannot-start]
- {name: more CPUs than any node has, edit: {spec.tidb.limits.cpu: 500}, warn: [pod-cannot-start], says: spec.tidb.limits.cpu}
- {name: such a limit over a request that fits, edit: {spec.tidb.limits.cpu: 500, spec.tidb.requests.cpu: 64}}
- {name: another request in a pool that is at zero, given: {spec.tidb.nodeSelector.pool: none}, edit: {spec.tidb.requests.cpu: 1}}
- {name: an account that does not exist, edit: {spec.tikv.serviceAccount: backup}, warn: [pod-cannot-start]}
- {name: an account that does, others: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: backup}}], edit: {spec.tikv.serviceAccount: backup}}
- {name: a priority that does not exist, edit: {spec.priorityClassName: higher}, warn: [pod-cannot-start]}
- {name: a priority that does, edit: {spec.priorityClassName: high}}
