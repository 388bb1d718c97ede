- {name: slots cut short, sets: advanced, edit: {"@tikv.tidb.pingcap.com/delete-slots": "[1"}, deny: [delete-slots-malformed]}
- {name: a negative slot, sets: advanced, edit: {"@pd.tidb.pingcap.com/delete-slots": "[-1]"}, deny: [delete-slots-malformed]}
- {name: a slot past int32, sets: advanced, edit: {"@tso.tidb.pingcap.com/delete-slots": "[2147483648]"}, deny: [delete-slots-malformed]}
- name: slots that would make Flux recreate the cluster if echoed
  sets: advanced
  edit: {"@tikv.tidb.pingcap.com/delete-slots": this is immutable field}
  deny: [delete-slots-malformed]
- name: malformed slots that the edit leaves alone
  sets: advanced
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[1"}
  edit: {spec.tidb.replicas: 3}
- name: slots with spaces and duplicates on an Advanced StatefulSet
  sets: advanced
  given: {spec.tikv.replicas: 4}
  edit: {spec.tikv.replicas: 3, "@tikv.tidb.pingcap.com/delete-slots": "[ 1, 1 ]"}
  warn: [tikv-quorum-loss]

- name: slots on a native StatefulSet
  given: {spec.tikv.replicas: 4}
  edit: {spec.tikv.replicas: 3, "@tikv.tidb.pingcap.com/delete-slots": "[1]"}
  deny: [delete-slots-without-asts]
  warn: [tikv-quorum-loss]
- name: empty slots on a native StatefulSet
  edit: {"@tidb.tidb.pingcap.com/delete-slots": "[]"}
  deny: [delete-slots-without-asts]
- name: slots on a new cluster that gets native StatefulSets
  create: true
  edit: {"@tikv.tidb.pingcap.com/delete-slots": "[1]"}
  deny: [delete-slots-without-asts]
- name: slots on a new cluster in an advanced fleet
  create: true
  install: fleet
  edit: {"@tikv.tidb.pingcap.com/delete-slots": "[1]"}
- name: slots while there is no StatefulSet to tell by
  sets: none
  edit: {"@tikv.tidb.pingcap.com/delete-slots": "[7]"}
  warn: [delete-slots-without-asts]
- name: remove slots from a native StatefulSet
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[]"}
  edit: {"@tikv.tidb.pingcap.com/delete-slots": null}

- name: a slot that replaces a store
  sets: advanced
  edit: {"@tikv.tidb.pingcap.com/delete-slots": "[1]"}
  warn: [tikv-quorum-loss, delete-slots-moves-pods]
  says: removes shop-tikv-1 and adds shop-tikv-3
- name: a slot that picks the sick PD member
  sets: advanced
  then: {status.pd.members.shop-pd-0.health: false}
  edit: {spec.pd.replicas: 2, "@pd.tidb.pingcap.com/delete-slots": "[0]"}
  warn: [pd-fault-tolerance]
- name: a slot that picks a healthy PD member beside a sick one
  sets: advanced
  then: {status.pd.members.shop-pd-2.health: false}
  edit: {spec.pd.replicas: 2, "@pd.tidb.pingcap.com/delete-slots": "[0]"}
  deny: [pd-quorum-loss]
  warn: [pd-fault-tolerance]

- name: start a migration with leftovers
  install: managed
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[]", "@scheduling.tidb.pingcap.com/delete-slots": "[]"}
  edit: {"@tidb-guard.dev/workload": advanced}
  deny: [delete-slots-during-migration]
  says: tikv.tidb.pingcap.com/delete-slots- scheduling.tidb.pingcap.com/delete-slots-
- name: start a migration and remove the leftover at once
  install: managed
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[]"}
  edit: {"@tidb-guard.dev/workload": advanced, "@tikv.tidb.pingcap.com/delete-slots": null}
- name: scale with a leftover while the fleet's migration is pending
  install: fleet
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[]"}
  edit: {spec.tidb.replicas: 3}
  deny: [delete-slots-during-migration]
- name: scale with a leftover while a migration is half done
  sets: half
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[]"}
  edit: {spec.tidb.replicas: 3}
  deny: [delete-slots-during-migration]
- name: remove one of two leftovers while a migration is half done
  sets: half
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[]", "@pd.tidb.pingcap.com/delete-slots": "[]"}
  edit: {"@pd.tidb.pingcap.com/delete-slots": null}
- name: label a cluster with a leftover while a migration is half done
  sets: half
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[]"}
  edit: {"#team": payments}
- name: scale with slots after the migration
  install: fleet
  sets: advanced
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[9]"}
  edit: {spec.tidb.replicas: 3}

- name: migrate back with no holes
  install: managed
  sets: advanced
  edit: {"@tidb-guard.dev/workload": native}
- name: migrate back and close a hole in the same edit
  install: managed
  sets: advanced
  given: {"@tidb.tidb.pingcap.com/delete-slots": "[0]"}
  edit: {"@tidb-guard.dev/workload": native, "@tidb.tidb.pingcap.com/delete-slots": null}
  deny: [migration-with-holes]
  warn: [delete-slots-moves-pods]
  says: shop-tidb-0
- name: migrate back before the hole is filled
  install: managed
  sets: advanced
  then: {status.tikv.stores.1.podName: shop-tikv-3}
  edit: {"@tidb-guard.dev/workload": native}
  deny: [migration-with-holes]
- name: spell the spec otherwise while a migration is half done
  sets: half
  given: {"@tikv.tidb.pingcap.com/delete-slots": "[]"}
  edit: {spec.pd.config: {}, spec.imagePullPolicy: IfNotPresent, spec.tikv.maxFailoverCount: 3}
- name: grow over a slot while suspended, on the way back to native
  install: managed
  sets: none
  given: {"@tidb-guard.dev/workload": native, "@tidb.tidb.pingcap.com/delete-slots": "[3]"}
  then: {spec.suspendAction.suspendStatefulSet: true}
  edit: {spec.tidb.replicas: 5}
  deny: [migration-with-holes]
- name: migrate back while suspended, with a hole
  install: managed
  sets: none
  given: {"@tidb-guard.dev/workload": advanced, "@tidb.tidb.pingcap.com/delete-slots": "[0]"}
  then: {spec.suspendAction.suspendStatefulSet: true}
  edit: {"@tidb-guard.dev/workload": native}
  deny: [migration-with-holes]
