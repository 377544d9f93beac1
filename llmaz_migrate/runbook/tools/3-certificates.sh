# reissue UNTIL NAME... < SECRET: prints the Secret with a new key, and a certificate from the Secret's own CA.
reissue() (
  cd "$(mktemp -d "$tmp/ca.XXXXXX")"
  until=$1
  shift
  query . > secret
  query '.data["ca.crt"]' < secret | base64 -d > ca.crt
  query '.data["ca.key"]' < secret | base64 -d > ca.key
  names=$(printf 'DNS:%s,' "$@")
  printf '%s\n' '[ca]' default_ca=own '[own]' database=index serial=serial new_certs_dir=. default_md=sha256 \
    policy=names x509_extensions=server '[names]' commonName=supplied '[req]' distinguished_name=names \
    '[server]' extendedKeyUsage=serverAuth "subjectAltName=${names%,}" > config
  : > index
  echo "01$(openssl rand -hex 15)" > serial
  openssl ecparam -name prime256v1 -genkey -noout -out tls.key
  openssl req -config config -new -key tls.key -subj "/CN=$(printf %.64s "$1")" -out request
  # Valid from an hour ago, since the clocks of this machine and the cluster may differ.
  openssl ca -config config -batch -notext -cert ca.crt -keyfile ca.key -in request -out tls.crt \
    -startdate "$(jq -nr 'now - 3600 | strftime("%y%m%d%H%M%SZ")')" -enddate "$until" 2> log || fail "$(cat log)"
  query '.data["tls.crt"] = ($crt | @base64) | .data["tls.key"] = ($key | @base64)' \
    --rawfile crt tls.crt --rawfile key tls.key < secret
)

# trust_as OBJECT SERVICE: later filters get, as env.ca_bundle, that object's caBundle for the Service.
trust_as() {
  ca_bundle=$(get "$1" | query '[client_configs | select(.service.name == $name)][0].caBundle // ""' --arg name "$2")
  export ca_bundle
}
