- {name: replicas of the wrong type, edit: {spec.tikv.replicas: three}, deny: [spec-invalid], schema: true}
- {name: a wrong type inside a pod field, edit: {spec.tidb.env: [{name: A, value: 1}]}, deny: [spec-invalid], says: "spec.tidb.env[0].value"}
- name: repair a value of the wrong type
  given: {spec.tidb.env: [{name: A, value: 1}]}
  edit: {spec.tidb.env: [{name: A, value: "1"}]}
- name: scale beside an old value of the wrong type
  given: {spec.tidb.env: [{name: A, value: 1}]}
  edit: {spec.tikv.replicas: 4}
- {name: a sidecar without an image, edit: {spec.tidb.additionalContainers: [{name: agent}]}, deny: [spec-invalid]}
- name: remove the sidecar before a broken one
  given: {spec.tidb.additionalContainers: [{name: good, image: a}, {name: agent}]}
  edit: {spec.tidb.additionalContainers: [{name: agent}]}
- {name: a request above its limit, edit: {spec.tidb.requests.cpu: 2, spec.tidb.limits.cpu: 1500m}, deny: [spec-invalid]}
- {name: a capacity below the volume's size, edit: {spec.tikv.limits.storage: 150Gi}}
- name: env from a field of the pod
  edit: {spec.tidb.env: &node [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}
  deny: [spec-invalid]
- {name: env from a field of the pod when managed, install: managed, edit: {spec.tidb.env: *node}}
- {name: an eviction timeout in days, edit: {spec.tikv.evictLeaderTimeout: 1d}, deny: [spec-invalid]}
- {name: a source range that is no CIDR, edit: {spec.tidb.service.loadBalancerSourceRanges: [10.0.0.1]}, deny: [spec-invalid]}
- {name: a slow log volume that does not exist, edit: {spec.tidb.slowLogVolumeName: logs}, deny: [spec-invalid]}
- {name: create without storage, create: true, edit: {spec.pd.requests: null}, deny: [spec-invalid]}
- {name: a misspelt kind of workload, install: managed, edit: {"@tidb-guard.dev/workload": asts}, deny: [spec-invalid]}

- {name: a name of 48 characters, create: true, edit: {metadata.name: aaaaaaaaaabbbbbbbbbbccccccccccddddddddddeeeeeeee}, deny: [name-invalid]}
- {name: a name of 47 characters, create: true, edit: {metadata.name: aaaaaaaaaabbbbbbbbbbccccccccccddddddddddeeeeeee}}
- {name: a name with a dot, create: true, edit: {metadata.name: shop.eu}, deny: [name-invalid]}
- {name: a name that starts with a digit, create: true, edit: {metadata.name: 7shop}, deny: [name-invalid]}

- {name: TiCDC on a managed cluster, install: managed, edit: {spec.ticdc.replicas: 1}, deny: [field-unsupported]}
- {name: TiCDC on an unmanaged cluster, edit: {spec.ticdc.replicas: 1}}
- {name: zero values on a managed cluster, install: managed, edit: {spec.discovery: {}, spec.acrossK8s: false}}
- name: a misspelt field on a managed cluster, under a lenient policy
  install: managed
  policies: [{defaultLevel: audit}]
  edit: {spec.tikv.nodeSelecter: {disk: ssd}}
  deny: [field-unsupported]
  says: did you mean nodeSelector
- {name: a duration that the operator cannot decode, edit: {spec.tikv.waitLeaderTransferBackTimeout: 1d}, deny: [spec-invalid]}
- name: bring a request closer to its limit
  given: {spec.tidb.requests.cpu: 4, spec.tidb.limits.cpu: 1}
  edit: {spec.tidb.requests.cpu: 2}
- name: a patch of the server's container with no image
  edit: {spec.pd.additionalContainers: &patch [{name: pd, workingDir: /tmp}]}
  warn: [spec-invalid]
- {name: the same patch when managed, install: managed, policies: [{limits: {imagePrefixes: [pingcap/]}}], edit: {spec.pd.additionalContainers: *patch}}
- name: a misspelt field that is set to false
  install: managed
  edit: {spec.tidb.seperateSlowLog: false}
  deny: [field-unsupported]
  says: did you mean separateSlowLog
- name: a sidecar's memory that is no quantity
  install: managed
  edit: {spec.tidb.additionalContainers: [{name: a, image: a, resources: {limits: {memory: 1GB}}}]}
  deny: [spec-invalid]
- name: a size limit that is no quantity
  install: managed
  edit: {spec.tidb.additionalVolumes: [{name: a, emptyDir: {sizeLimit: 1GB}}]}
  deny: [spec-invalid]
- name: a first password on a TiDB that cannot set one
  warn: [operator-step-skipped]
  install: managed
  create: true
  edit: {spec.version: v6.5.0, spec.tidb.initializer.createPassword: true}
  deny: [spec-invalid]
- name: a first password that nobody checks
  install: managed
  create: true
  edit: {spec.tidb.initializer.createPassword: true}
  warn: [operator-step-skipped]
  says: log in as root
- name: two flags in one argument
  install: managed
  edit: {spec.tidb.arguments: ["--token-limit 500"]}
  warn: [operator-step-skipped]
  says: an item of its own
- name: the same under tidb-operator
  edit: {spec.tidb.arguments: ["--token-limit 500"]}
- name: a variable that only tidb-operator sets
  install: managed
  edit: {spec.tidb.env: [{name: PEERS, value: $(HEADLESS_SERVICE_NAME).db}]}
  warn: [operator-step-skipped]
  says: define HEADLESS_SERVICE_NAME
- name: the same variable, defined first
  install: managed
  edit: {spec.tidb.env: [{name: HEADLESS_SERVICE_NAME, value: peers}, {name: PEERS, value: $(HEADLESS_SERVICE_NAME).db}]}
- name: a TiKV restart with no flush of the log backup
  install: managed
  edit: {spec.tikv.limits: {cpu: 8}}
  warn: [operator-step-skipped]
  says: tikv-restart-without-flush-log-backup
- name: the same, accepted
  install: managed
  edit: {spec.tikv.limits: {cpu: 8}, "@tidb.pingcap.com/tikv-restart-without-flush-log-backup": "true"}
- name: min-ready-seconds with a unit
  edit: {"@tidb.pingcap.com/tikv-min-ready-seconds": 30s}
  warn: [setting-ignored]
- name: min-ready-seconds without one
  edit: {"@tidb.pingcap.com/tikv-min-ready-seconds": "30"}
- name: a request for one pod on all of them
  install: managed
  edit: {spec.tidb.annotations: {tidb.pingcap.com/tidb-graceful-shutdown: delete-pod}}
  warn: [setting-ignored]
- {name: createPassword on a managed database that exists, install: managed, edit: {spec.tidb.initializer.createPassword: true}, deny: [spec-invalid]}
