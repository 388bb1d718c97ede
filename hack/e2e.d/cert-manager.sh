# shellcheck shell=bash disable=SC2154 # hack/e2e.d/run sets work and namespace.
# Does cert-manager's two jobs with openssl. Every name is read from the objects that the install applied.

install_cert_manager_crds() {
  local kind
  for kind in Certificate Issuer; do
    kubectl apply -f - >/dev/null <<EOF
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ${kind,}s.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: $kind, plural: ${kind,}s}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
EOF
  done
}

# secret_key NAMESPACE SECRET KEY: its value in base64, or nothing.
secret_key() { field "{.data.${3//./\\.}}" secret -n "$1" "$2" --ignore-not-found; }

# issue CERTIFICATE: writes or renews its Secret, with a key in cert-manager's default encoding.
issue() {
  local issuer secret common_name hosts is_ca duration rotation ca_secret dir extensions signer=() host
  IFS='|' read -r issuer secret common_name hosts is_ca duration rotation < <(
    field '{range .spec}{.issuerRef.name}|{.secretName}|{.commonName}|{.dnsNames[*]}|{.isCA}|{.duration}|{.privateKey.rotationPolicy}{"\n"}{end}' \
      certificate -n "$namespace" "$1"
  )
  dir=$(mktemp -d -p "$work")
  [[ $rotation != Never ]] || secret_key "$namespace" "$secret" tls.key | base64 -d >"$dir/tls.key"
  [[ -s $dir/tls.key ]] || openssl ecparam -name prime256v1 -genkey -noout -out "$dir/tls.key"

  ca_secret=$(field '{.spec.ca.secretName}' issuer -n "$namespace" "$issuer")
  if [[ -n $ca_secret ]]; then
    secret_key "$namespace" "$ca_secret" tls.crt | base64 -d >"$dir/ca.crt"
    secret_key "$namespace" "$ca_secret" tls.key | base64 -d >"$dir/ca.key"
    signer=(-CA "$dir/ca.crt" -CAkey "$dir/ca.key")
  fi
  extensions=(-addext "basicConstraints=critical,CA:${is_ca:-false}")
  for host in $hosts; do extensions+=(-addext "subjectAltName=critical,DNS:$host"); done
  openssl req -new -x509 -config /dev/null -key "$dir/tls.key" -subj "/${common_name:+CN=$common_name}" \
    -days $((${duration%h} / 24)) "${signer[@]}" "${extensions[@]}" -out "$dir/tls.crt"
  [[ -n $ca_secret ]] || cp "$dir/tls.crt" "$dir/ca.crt"

  kubectl create secret generic -n "$namespace" "$secret" --type kubernetes.io/tls --dry-run=client -o yaml \
    --from-file "$dir/tls.crt" --from-file "$dir/tls.key" --from-file "$dir/ca.crt" | kubectl apply -f - >/dev/null
}

# The CA injector: follows each configuration's annotation to a Certificate, and that to its Secret.
inject_ca() {
  local kind source secret bundle name entries
  for kind in {validating,mutating}webhookconfiguration; do
    source=$(field '{.metadata.annotations.cert-manager\.io/inject-ca-from}' "$kind" tidb-guard)
    secret=$(field '{.spec.secretName}' certificate -n "${source%/*}" "${source#*/}")
    bundle=$(secret_key "${source%/*}" "$secret" ca.crt)
    entries=
    for name in $(field '{.webhooks[*].name}' "$kind" tidb-guard); do
      entries+="{name: $name, clientConfig: {caBundle: $bundle}},"
    done
    kubectl patch "$kind" tidb-guard --patch "webhooks: [$entries]" >/dev/null
  done
}

issue_serving_certificate() {
  issue "$(field '{.items[?(@.spec.dnsNames)].metadata.name}' certificates -n "$namespace")"
  inject_ca
}

issue_all_certificates() {
  issue "$(field '{.items[?(@.spec.isCA==true)].metadata.name}' certificates -n "$namespace")"
  issue_serving_certificate
}
