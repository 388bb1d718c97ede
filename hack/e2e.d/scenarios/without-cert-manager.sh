# shellcheck shell=bash disable=SC2154 # hack/e2e.d/run sets work.
# An overlay in another namespace, with no cert-manager CRD in the cluster and certificates from webhook-certs/issue.

namespace=database-guard
# Kustomize takes only relative paths.
root=$(realpath --relative-to "$work" .)
cat >"$work/kustomization.yaml" <<EOF
resources: [$root/manifests/beside-operator]
components: [$root/webhook-certs/without-cert-manager]
namespace: $namespace
transformers: [$root/manifests/wiring]
EOF

kubectl delete crd {certificates,issuers}.cert-manager.io --ignore-not-found >/dev/null
apply_install "$work"
webhook-certs/issue 30 >/dev/null
settle webhook
create_shop manifests/examples/cluster.yaml
check_refusal
under_stream "webhook-certs/issue renewed the certificate" check_renewal webhook-certs/issue
under_stream "it renewed the CA as well" check_renewal webhook-certs/issue 3650
under_stream "the Deployment was rolled" roll webhook
check_logs webhook
check_uninstall "$work"
