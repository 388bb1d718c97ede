# shellcheck shell=bash disable=SC2154 # hack/e2e.d/run sets work and namespace.
# The webhook alone: refusals, no failed request through every routine disruption, an outage, and an uninstall.

evict() {
  api "/api/v1/namespaces/$namespace/pods/$1/eviction" -H 'Content-Type: application/json' \
    --data "{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$1\"}}"
}

# As in a drain. The cordon keeps the replacement away, so the budget must protect the other pod.
evict_a_replica() {
  local replicas
  mapfile -t replicas < <(pods webhook)
  kubectl cordon lab >/dev/null
  eventually "the budget allows one eviction" evict "${replicas[0]}"
  is_refused 'disruption budget' evict "${replicas[1]}"
  kubectl wait -n "$namespace" "pod/${replicas[0]}" --for delete --timeout 60s >/dev/null
  kubectl uncordon lab >/dev/null
  settle webhook
}

install_cert_manager_crds
apply_install manifests/beside-operator
issue_all_certificates
settle webhook
create_shop manifests/examples/cluster.yaml
check_refusal
is_refused '\[pd-quorum-loss\]' edit_shop '{"spec": {"pd": {"replicas": 1}}}'

kubectl apply -f manifests/examples/policy.yaml -f manifests/examples/tenant.yaml >/dev/null
kubectl label namespace db tier=production >/dev/null
eventually "the policy holds" is_refused '\[policy-limit\]' edit_shop '{"spec": {"pd": {"replicas": 9}}}' --dry-run=server
is_refused 'policy.tidb-guard.dev' kubectl patch guardpolicy production --type merge --patch '{"spec": {"rules": {"no-such-rule": "deny"}}}'
shown "the example policy holds, and a bad one is refused"

override="{\"spec\": {\"schedulerName\": \"gone\"}, \"metadata\": {\"annotations\": {
  \"tidb-guard.dev/override\": \"scheduler-missing\", \"tidb-guard.dev/override-reason\": \"a drill\",
  \"tidb-guard.dev/override-until\": \"$(date -u -d '1 hour' +%FT%TZ)\"}}}"
is_refused '\[override-invalid\]' edit_shop "$override" --dry-run=server --as developer --as-group shop-team
edit_shop "$override" --dry-run=server --as responder --as-group on-call >/dev/null 2>"$work/said" || fail "$(<"$work/said")"
shown "the example's on-call group may override a rule, and its tenant may not"
check_alert_inputs webhook

under_stream "the certificate was renewed" check_renewal issue_serving_certificate
under_stream "the CA was renewed" check_renewal issue_all_certificates
check_logs webhook
under_stream "the Deployment was rolled" roll webhook
under_stream "a replica was evicted" evict_a_replica
under_stream "the install was applied again" apply_install manifests/beside-operator

kubectl create namespace doomed >/dev/null
kubectl label namespace doomed tier=production >/dev/null
sed 's/namespace: db/namespace: doomed/' manifests/examples/cluster.yaml | kubectl apply -f - >/dev/null
check_outage
prints 'apiserver_admission_webhook_rejection_count\{error_type="calling_webhook_error",name="validate.tidb-guard.dev"' api /metrics

# tidb-operator itself is not here, so kubectl writes under its name.
operator=system:serviceaccount:tidb-admin:tidb-controller-manager
namesake=system:serviceaccount:db:tidb-controller-manager
kubectl create rolebinding operator -n db --role tidb-cluster-editor --user "$operator" --user "$namesake" >/dev/null
eventually "the operator's write is admitted" edit_shop '{"spec": {"tikv": {"maxFailoverCount": 3}}}' --as "$operator"
is_refused 'failed calling webhook' edit_shop '{"spec": {"tikv": {"maxFailoverCount": 4}}}' --as "$namesake"
shown "tidb-operator's ServiceAccount goes on writing, and its namesake in a tenant's namespace does not"
kubectl delete namespace doomed --timeout 120s >/dev/null
shown "a namespace with a protected cluster in it is deleted"

check_uninstall manifests/beside-operator
kubectl delete -f manifests/examples/policy.yaml >/dev/null
