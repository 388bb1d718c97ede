# shellcheck shell=bash disable=SC2154 # hack/e2e.d/run sets work and namespace.
# Steps that the scenarios share: install, refuse, outage, uninstall.

# apply_install FOLDER. Pod Security warnings count as errors.
apply_install() {
  kubectl apply -k manifests/crds >/dev/null
  kubectl wait crd --all --for condition=Established >/dev/null
  kubectl apply -k "$1" --warnings-as-errors >/dev/null
}

# create_shop FILE
create_shop() {
  kubectl create namespace db >/dev/null
  eventually "the webhook admits a new cluster" kubectl apply -f "$1"
}

check_refusal() {
  is_refused '\(Forbidden\).*validate.tidb-guard.dev' edit_shop '{"spec": {"pd": {"config": "not TOML"}}}'
  # Only a webhook that can read Leases knows that this one has none.
  is_refused '\[scheduler-missing\]' edit_shop '{"spec": {"schedulerName": "gone"}}'
  shown "unsafe edits are refused through the Service"
}

# Does every pod serve the certificate that is in the Secret now?
serves_current_certificate() {
  local secret wanted address
  secret=$(field '{.spec.template.spec.volumes[0].secret.secretName}' deployment -n "$namespace" tidb-guard-webhook)
  wanted=$(secret_key "$namespace" "$secret" tls.crt | base64 -d | openssl x509 -noout -serial)
  for address in $(pods webhook '{.status.podIP}'); do
    [[ $(openssl s_client -connect "$address:8443" </dev/null 2>/dev/null | openssl x509 -noout -serial) == "$wanted" ]] ||
      return 1
  done
}

# check_renewal COMMAND...: the command renews the certificate, and the same processes come to serve it.
check_renewal() {
  local before secrets
  before=$(pods webhook '{.status.containerStatuses[0].containerID}')
  secrets=$(kubectl get secrets -n "$namespace" -o yaml)
  "$@" >/dev/null
  [[ $(kubectl get secrets -n "$namespace" -o yaml) != "$secrets" ]] || fail "$* changed no Secret"
  eventually "every pod serves the new certificate" serves_current_certificate
  [[ $(pods webhook '{.status.containerStatuses[0].containerID}') == "$before" ]] || fail "the renewal restarted a pod"
}

roll() {
  local before
  before=$(pods "$1")
  kubectl rollout restart -n "$namespace" "deployment/tidb-guard-$1" >/dev/null
  settle "$1"
  ! pods "$1" | grep -xF "$before" || fail "a $1 pod outlived the roll"
}

scale_webhook() {
  kubectl scale -n "$namespace" deployment/tidb-guard-webhook --replicas "$1" >/dev/null
  eventually "there are $1 webhook pods" has_pods webhook "$1"
}

check_outage() {
  scale_webhook 0
  is_refused 'failed calling webhook "validate.tidb-guard.dev"' edit_shop '{"spec": {"timezone": "Asia/Tokyo"}}'
  is_refused 'failed calling webhook' kubectl annotate tidbcluster -n db shop a=b
  is_refused 'failed calling webhook' kubectl delete tidbcluster -n db shop
  edit_shop '{"status": {"clusterID": "1"}}' >/dev/null
  edit_shop '{"metadata": {"finalizers": ["example.com/hold"]}}' >/dev/null
  edit_shop '{"metadata": {"finalizers": null}, "status": null}' >/dev/null
  shown "with no webhook pod, edits are refused, and status and finalizer writes go on"
}

database() { field '{range .items[*]}{.kind} {.metadata.uid} {.metadata.deletionTimestamp}{"\n"}{end}' tidbclusters,statefulsets,pods,pvc -n db; }

# check_uninstall FOLDER, which also clears the lab for the next scenario.
check_uninstall() {
  local before left
  before=$(database)
  kubectl delete -k "$1" --timeout 180s >/dev/null
  left=$(kubectl get namespaces,clusterroles,clusterrolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations -o name)
  ! grep guard <<<"$left" || fail "the uninstall left objects behind"
  [[ $(database) == "$before" ]] || fail "the uninstall touched the database: $(database)"
  left=$(field '{.items[*].metadata.finalizers[*]}' tidbclusters,statefulsets,pods,pvc,services,configmaps,pdb -n db)
  [[ ${left//kubernetes.io\/pvc-protection/} != *[a-z]* ]] || fail "finalizers are left: $left"
  eventually "edits need no webhook" edit_shop '{"spec": {"timezone": "UTC"}}'
  shown "the uninstall leaves nothing of ours, keeps the database, and frees edits"
  kubectl delete namespace db --timeout 180s >/dev/null
}
