- name: an override
  edit: &override
    spec.tikv.replicas: 2
    "@tidb-guard.dev/override": tls-toggle, tikv-quorum-loss
    "@tidb-guard.dev/override-reason": a drill
    "@tidb-guard.dev/override-until": SOON
  warn: [tikv-quorum-loss]
  says: overridden
- {name: an override of another rule, edit: {<<: *override, "@tidb-guard.dev/override": tls-toggle}, deny: [tikv-quorum-loss]}
- {name: an expired override, edit: {<<: *override, "@tidb-guard.dev/override-until": PAST}, deny: [tikv-quorum-loss]}
- {name: an override for a month, edit: {<<: *override, "@tidb-guard.dev/override-until": FAR}, deny: [override-invalid, tikv-quorum-loss]}
- {name: an override with no reason, edit: {<<: *override, "@tidb-guard.dev/override-reason": ""}, deny: [override-invalid, tikv-quorum-loss]}
- name: an override of a rule that does not exist
  edit: {<<: *override, "@tidb-guard.dev/override": tikv-quorum-los}
  deny: [override-invalid, tikv-quorum-loss]
  says: did you mean tikv-quorum-loss
- name: a bad override while everything is only audited
  policies: [{defaultLevel: audit}]
  edit: {<<: *override, "@tidb-guard.dev/override-until": FAR}
  deny: [override-invalid]
- {name: remove an override, given: *override, edit: {"@tidb-guard.dev/override": null}}

- {name: an audit roll-out, policies: [{defaultLevel: audit}], edit: {spec.pd.replicas: 1}}
- {name: a denial eased to a warning, policies: [{rules: {tikv-quorum-loss: warn}}], edit: {spec.tikv.replicas: 2}, warn: [tikv-quorum-loss]}
- {name: the strictest policy wins, policies: [{defaultLevel: "off"}, {}], edit: {spec.tikv.replicas: 2}, deny: [tikv-quorum-loss]}
- name: a warning raised to a denial
  policies: [{rules: {reclaim-policy-delete: deny}}]
  edit: {spec.pvReclaimPolicy: Delete}
  deny: [reclaim-policy-delete]
- name: a rule's doubt is not raised to a denial
  policies: [{rules: {version-downgrade: deny}}]
  edit: {spec.version: nightly}
  warn: [version-downgrade]

- {name: past a replica limit, policies: &four [{limits: {replicas: {tikv: {max: 4}}}}], edit: {spec.tikv.replicas: 5}, deny: [policy-limit]}
- {name: further past it, policies: *four, given: {spec.tikv.replicas: 6}, edit: {spec.tikv.replicas: 7}, deny: [policy-limit]}
- {name: toward it, policies: *four, given: {spec.tikv.replicas: 6}, edit: {spec.tikv.replicas: 5}}
- {name: past the storage limit, policies: [{limits: {maxStorage: 1Ti}}], edit: {spec.tikv.requests.storage: 1025Gi}, deny: [policy-limit]}
- {name: no class under an allow-list, create: true, policies: [{limits: {storageClasses: [local]}}], deny: [policy-limit]}
- name: the class comes from the first policy by name
  create: true
  policies: [{defaults: {storageClassName: local}}, {defaults: {storageClassName: b}, limits: {}}, {limits: {storageClasses: [local]}}]
- {name: the default helper image, create: true, policies: &images [{limits: {imagePrefixes: [pingcap/]}}], deny: [policy-limit], says: busybox}
- {name: an allowed helper image, create: true, policies: *images, edit: {spec.helper.image: pingcap/busybox}}
- {name: an init container from elsewhere, policies: *images, edit: {spec.pd.initContainers: [{name: a, image: example.org/a}]}, deny: [policy-limit]}
- {name: past the version range, policies: &versions [{limits: {versions: ">=8.5.5, <9.0.0"}}], edit: {spec.version: v9.0.0}, deny: [policy-limit]}
- {name: toward the version range, policies: *versions, edit: {spec.version: v8.5.3}}
- name: another version smuggled into the server's container
  policies: *versions
  edit: {spec.tidb.additionalContainers: [{name: tidb, image: "pingcap/tidb:v9.1.0"}]}
  deny: [policy-limit]
- {name: create without the required TLS, create: true, policies: &tls [{limits: {requireTLS: true}}], deny: [policy-limit]}
- {name: scale a cluster that never had it, policies: *tls, edit: {spec.tikv.replicas: 4}}
- {name: the host's network, policies: &host [{limits: {allowHostAccess: false}}], edit: {spec.hostNetwork: true}, deny: [policy-limit]}
- {name: a host path, policies: *host, edit: {spec.pd.additionalVolumes: [{name: a, hostPath: {path: /}}]}, deny: [policy-limit]}
- {name: sysctl-init, policies: *host, edit: {spec.annotations: {tidb.pingcap.com/sysctl-init: "true"}}, deny: [policy-limit]}
- name: a privileged sidecar
  policies: *host
  edit: {spec.tidb.additionalContainers: [{name: a, image: a, securityContext: {privileged: true}}]}
  deny: [policy-limit]
- name: another tenant's PD
  create: true
  policies: &own [{limits: {allowForeignPD: false}}]
  edit: {spec.cluster: {name: main, namespace: other}}
  deny: [policy-limit]
- {name: a PD in the same namespace, create: true, policies: *own, edit: {spec.cluster.name: main}}
- name: an upgrade under a range that cannot be read
  policies: &broken [{limits: {versions: newish}}]
  edit: {spec.version: v8.5.3}
  deny: [policy-limit]
  warn: [policy-invalid]
- {name: a scale-out under a range that cannot be read, policies: *broken, edit: {spec.tikv.replicas: 4}, warn: [policy-invalid]}
- name: a PD in the same namespace, named with the default domain
  create: true
  policies: *own
  edit: {spec.cluster: {name: main, clusterDomain: cluster.local}}
- name: a second sidecar from a repository that was tolerated once
  policies: [{limits: {imagePrefixes: [pingcap/, busybox]}}]
  given: {spec.tidb.additionalContainers: [{name: a, image: "other/a:1"}]}
  edit: {spec.tidb.additionalContainers: [{name: a, image: "other/a:1"}, {name: b, image: "other/a:2"}]}
  deny: [policy-limit]
