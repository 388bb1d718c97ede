# shellcheck shell=bash disable=SC2154 # hack/e2e.d/run sets work and namespace.
# Assertions, and ways to look at the cluster.

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

shown() { echo "  ok  $*"; }

# eventually WHAT COMMAND...
eventually() {
  local what=$1 deadline=$((SECONDS + 180))
  shift
  until "$@" >"$work/said" 2>&1; do
    ((SECONDS < deadline)) || fail "waited in vain until $what: $(<"$work/said")"
    sleep 0.5
  done
}

# prints PATTERN COMMAND...: the command succeeds, and a line of its output matches.
prints() {
  local said
  said=$("${@:2}") || return
  grep -qE -- "$1" <<<"$said" || { echo "nothing matches $1 in: $said" >&2 && return 1; }
}

# is_refused PATTERN COMMAND...: the command fails, and a line of its output matches.
is_refused() {
  local said
  if said=$("${@:2}" 2>&1); then echo "admitted: $said" >&2 && return 1; fi
  prints "$1" echo "$said"
}

api() { curl --silent --show-error --fail-with-body --unix-socket "$work/api" "http://localhost$1" "${@:2}"; }

# field JSONPATH KUBECTL_GET_ARGUMENT...
field() { kubectl get "${@:2}" -o "jsonpath=$1"; }

# pods COMPONENT [JSONPATH]: one line for each of our pods.
pods() {
  field "{range .items[*]}${2:-{.metadata.name\}}{'\n'}{end}" pods -n "$namespace" -l "app.kubernetes.io/component=$1"
}

has_pods() { [[ $(pods "$1" | wc -l) == "$2" ]]; }

# Waits until both replicas are available, and the pods that they replace have gone.
settle() {
  kubectl rollout status -n "$namespace" "deployment/tidb-guard-$1" --timeout 180s >/dev/null
  eventually "two $1 pods are left" has_pods "$1" 2
}

metrics() { curl --silent --show-error --fail "http://$(field '{.status.podIP}' pod -n "$namespace" "$1"):8080/metrics"; }

edit_shop() { kubectl patch tidbcluster -n db shop --type merge --patch "$@"; }

# The running pods have never restarted, were refused nothing by RBAC, and log only JSON.
check_logs() {
  local pod log
  ! pods "$1" '{.status.containerStatuses[0].restartCount}' | grep -qvx 0 || fail "a $1 pod has restarted"
  for pod in $(pods "$1"); do
    log=$(kubectl logs -n "$namespace" "$pod")
    ! grep -v '^{"timestamp":.*}$' <<<"$log" || fail "$pod logs something other than JSON"
    ! grep -i 'is forbidden' <<<"$log" || fail "$pod lacks a permission"
  done
  shown "the $1 lacked no permission, never restarted, and logs JSON"
}

# check_alert_inputs COMPONENT: each of our metrics that the alerts read is exported, but for counters still at zero.
check_alert_inputs() {
  local pod name exported=
  for pod in $(pods "$1"); do exported+=$(metrics "$pod")$'\n'; done
  while read -r name; do
    grep -qE "^${name}[{ ]" <<<"$exported" || [[ " ${*:2} " == *" $name "* ]] || fail "the $1 does not export $name"
  done < <(grep -oE 'tidb_guard_[a-z_]+' "manifests/monitoring/$1/alerts.yaml" | sort -u)
  shown "the $1 exports the metrics that its alerts read"
}
