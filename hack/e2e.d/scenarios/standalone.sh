# shellcheck shell=bash disable=SC2154 # hack/e2e.d/run sets work and namespace.
# The webhook and the controller: reconciling under the shipped RBAC, hand-overs, an outage, and an uninstall.

# The Lease's holder is a pod's name and a suffix.
leader() { field '{.spec.holderIdentity}' lease -n "$namespace" tidb-guard-controller | cut -d_ -f1; }
leads() { [[ $(leader) == "$1" ]] && prints '^tidb_guard_controller_leader 1' metrics "$1"; }
standby() { pods controller | grep -vxF "$(leader)"; }

# signal POD SIGNAL
signal() {
  local container
  container=$(field '{.status.containerStatuses[0].containerID}' pod -n "$namespace" "$1")
  ctr -n k8s.io tasks kill --signal "$2" "${container#containerd://}"
}

check_reconciling() {
  kubectl delete service -n db shop-pd >/dev/null
  edit_shop '{"status": null}' >/dev/null
  eventually "the Service is made again" kubectl get service -n db shop-pd
  eventually "status is written again" prints Ready field '{.status.conditions[*].type}' tidbcluster -n db shop
}

is_ready_with() {
  prints "^True $1\$" field '{.status.conditions[?(@.type=="Ready")].status} {.status.pd.statefulSet.readyReplicas}' tidbcluster -n db shop
}

database_processes() { field '{.items[*].status.containerStatuses[*].containerID}' pods -n db; }

install_cert_manager_crds
apply_install manifests/standalone
issue_all_certificates
settle webhook
settle controller
create_shop hack/e2e.d/pd-only.yaml

if [[ -n ${PD_SERVER:-} ]]; then
  eventually "PD is founded" is_ready_with 1
  edit_shop '{"spec": {"pd": {"replicas": 3}}}' >/dev/null
  eventually "PD has three members" is_ready_with 3
  is_refused 'read from PD' edit_shop '{"spec": {"pd": {"config": "[replication]\nmax-replicas = 5"}}}'
  shown "the controller founds a real PD and grows it to three members, and the webhook reads its settings"
else
  eventually "PD is told to found a cluster" prints 'started with: .*--initial-cluster' kubectl logs -n db shop-pd-0
  shown "the controller starts a PD pod and grants it the founding (a stand-in: PD_SERVER is not set)"
fi
volume=$(field '{.items[0].spec.volumeName}' pvc -n db)
edit_shop '{"spec": {"pvReclaimPolicy": "Delete"}}' >/dev/null 2>&1
eventually "the volume follows the spec" prints Delete field '{.spec.persistentVolumeReclaimPolicy}' pv "$volume"
eventually "there are Events" prints tidb-guard field '{.items[*].source.component}' events -n db
check_refusal
is_refused '\[field-unsupported\]' edit_shop '{"spec": {"pump": {"replicas": 1}}}'
check_logs webhook
check_logs controller
check_alert_inputs controller tidb_guard_controller_watch_errors_total
processes=$(database_processes)

# The cordon keeps a replacement pod out of the election.
old=$(leader) new=$(standby) started=$SECONDS
kubectl cordon lab >/dev/null
kubectl delete pod -n "$namespace" "$old" --wait=false >/dev/null
eventually "the standby leads" leads "$new"
shown "the standby took over $((SECONDS - started)) s after the leader was told to stop"
check_reconciling
kubectl uncordon lab >/dev/null
settle controller

old=$(leader) new=$(standby) started=$SECONDS
signal "$old" SIGSTOP
eventually "the standby leads" leads "$new"
shown "the standby took over $((SECONDS - started)) s after the leader froze"
check_reconciling
signal "$old" SIGCONT
eventually "the old leader stands by" prints '^tidb_guard_controller_leader 0' metrics "$old"
leads "$new" || fail "the old leader took the Lease back"

roll controller
check_outage
check_reconciling
# Status writes are exempt for anyone, so try its identity on the spec too.
prints Asia/Tokyo api "$CLUSTERS/shop?dryRun=All" -X PATCH --data '{"spec": {"timezone": "Asia/Tokyo"}}' \
  -H 'Content-Type: application/merge-patch+json' -H "Impersonate-User: system:serviceaccount:$namespace:tidb-guard-controller"
shown "with no webhook pod, the controller goes on reconciling"
check_logs controller
[[ -n $processes && $(database_processes) == "$processes" ]] || fail "a database pod has restarted"
shown "no hand-over or roll of the controller restarted a database pod"

check_uninstall manifests/standalone
