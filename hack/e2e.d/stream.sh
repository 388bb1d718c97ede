# shellcheck shell=bash disable=SC2154 # hack/e2e.d/run sets work and namespace.
# A steady stream of dry-run edits to db/shop, each with the one answer that shows that the webhook gave it.

STREAM_CLIENTS=2
CLUSTERS=/apis/pingcap.com/v1alpha1/namespaces/db/tidbclusters
NEW_CLUSTER='{"apiVersion": "pingcap.com/v1alpha1", "kind": "TidbCluster", "metadata": {"name": "new"},
  "spec": {"version": "v8.5.1", "pd": {"replicas": 3, "requests": {"storage": "1Gi"}},
    "tikv": {"replicas": 3, "requests": {"storage": "1Gi"}}}}'

# request METHOD CONTENT_TYPE PATH BODY STATUS TEXT: prints "ok", or the answer that came instead.
request() {
  local said
  said=$(api "$3?dryRun=All&pretty=false" -X "$1" -H "Content-Type: application/$2" --data "$4" --write-out ' %{http_code}' 2>&1) || true
  if [[ $said == *"$6"*" $5"* ]]; then echo ok; else echo "${said//$'\n'/ }"; fi
}

round() {
  request PATCH merge-patch+json "$CLUSTERS/shop" '{"spec": {"tidb": {"replicas": 3}}}' 200 '"replicas":3'
  request PATCH merge-patch+json "$CLUSTERS/shop" '{"spec": {"schedulerName": "gone"}}' 403 '[scheduler-missing]'
  # The mutator fails open, so only its mark shows that it answered.
  request POST json "$CLUSTERS" "$NEW_CLUSTER" 201 tidb-guard.dev/defaulted
}

answered_since() { (($(wc -l <"$work/answers") >= $1 + 60)); }

# under_stream WHAT COMMAND...: no request may fail from before the command starts until after it has ended.
under_stream() {
  local clients=() started=$SECONDS
  : >"$work/answers"
  touch "$work/streaming"
  for _ in $(seq "$STREAM_CLIENTS"); do
    while [[ -e $work/streaming ]]; do round && sleep 0.1; done >>"$work/answers" &
    clients+=($!)
  done
  eventually "the stream flows" answered_since 0
  "${@:2}"
  eventually "the stream goes on" answered_since "$(wc -l <"$work/answers")"
  rm "$work/streaming"
  wait "${clients[@]}"
  if grep -m 5 -vx ok "$work/answers" >&2; then
    fail "$(grep -cvx ok "$work/answers") of $(wc -l <"$work/answers") requests failed while $1"
  fi
  shown "none of $(wc -l <"$work/answers") requests in $((SECONDS - started)) s failed while $1"
}
