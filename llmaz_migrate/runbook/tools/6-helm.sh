# revisions NAMESPACE RELEASE: the labels of its records, oldest first.
revisions() {
  kube get "${helm_driver}s" --namespace="$1" --selector="owner=helm,name=$2" --output=json |
    query '[.items[].metadata.labels] | sort_by(.version | tonumber)'
}

# outer_layer COMMAND...: a Secret's data is in base64 once more than a ConfigMap's.
outer_layer() {
  if [ "$helm_driver" = secret ]; then "$@"; else cat; fi
}

# Reads a record's Secret or ConfigMap and prints the record.
unpack() {
  query .data.release | outer_layer base64 -d | base64 -d | gzip -d -c
}

# Reads a record and writes it to $tmp/packed as its Secret or ConfigMap holds it.
pack() {
  query . > "$tmp/plain"
  gzip -9 -n -c < "$tmp/plain" | openssl base64 -A | outer_layer openssl base64 -A > "$tmp/packed"
  jq -R '{data: {release: .}}' "$tmp/packed" | unpack | cmp -s - "$tmp/plain" || fail "the record was packed wrongly."
}

description_of() {
  get "${helm_driver}s/$1/sh.helm.release.v1.$2.v$3" | unpack | query .info.description
}

helm_idle() {
  revisions "$1" "$2" | expect 'last | select(.status | test("^pending|uninstalling")) | "it is \(.status)"'
}

# helm_untouched NAMESPACE RELEASE REVISION SIGNATURE: every later revision is one of this page.
helm_untouched() (
  later=$(revisions "$1" "$2" | query '.[].version | select(tonumber > $base)' --argjson base "$3")
  for number in $later; do
    description=$(description_of "$1" "$2" "$number")
    case $description in
      *"$4"*) ;;
      *) fail "Helm has written revision $number of $2 since this page was printed." ;;
    esac
  done
)

# helm_append NAMESPACE RELEASE DESCRIPTION FILTER < OBJECT: a revision that is the given one, changed by the filter.
helm_append() (
  query . > "$tmp/base"
  last=$(revisions "$1" "$2" | query last.version)
  description=$(description_of "$1" "$2" "$last")
  [ "$description" != "$3" ] || exit 0
  number=$((last + 1))
  unpack < "$tmp/base" | query ". as \$was | $4"' | .version = $number
    | .info += {status: "deployed", description: $description, last_deployed: (now | todate)}' \
    --argjson number "$number" --arg description "$3" | pack
  name=sh.helm.release.v1.$2.v$number
  query '({type} | map_values(values)) + {apiVersion, kind, data: {release: $packed}, metadata: (.metadata | {name: $name, namespace,
    labels: (.labels + {status: "deployed", version: $number, modifiedAt: (now | floor | tostring)})})}' \
    --rawfile packed "$tmp/packed" --arg name "$name" --arg number "$number" < "$tmp/base" |
    create "${helm_driver}s/$1/$name"
)

# helm_supersede NAMESPACE RELEASE: only the newest revision stays deployed, and Helm can read it.
helm_supersede() (
  outdated=$(revisions "$1" "$2" | query 'map(select(.status == "deployed").version)[:-1][]')
  for number in $outdated; do
    record=${helm_driver}s/$1/sh.helm.release.v1.$2.v$number
    get "$record" | unpack | query '.info.status = "superseded"' | pack
    edit "$record" '.metadata.labels.status = "superseded" | .data.release = $packed' --rawfile packed "$tmp/packed"
  done
  HELM_DRIVER=$helm_driver helm history ${kubeconfig:+"--kubeconfig=$kubeconfig"} --kube-context="$context" \
    --namespace="$1" --max=2 -- "$2"
)

# read_manifest NAMESPACE RELEASE: the deployed revision's objects, for give_to_helm.
read_manifest() {
  release_namespace=$1
  number=$(revisions "$1" "$2" | query 'map(select(.status == "deployed"))[-1].version')
  get "${helm_driver}s/$1/sh.helm.release.v1.$2.v$number" | unpack | query .manifest > "$tmp/manifest.yaml"
  kube patch --local --filename="$tmp/manifest.yaml" --type=merge --patch='{}' --output=json > "$tmp/manifest.json"
}

# give_to_helm OBJECT: Helm 4 stops at a field that another manager owns, so this page gives its own up.
give_to_helm() {
  edit "$1" 'given_to_helm($manager; recorded_in($manifest; $namespace))' \
    --arg manager "$manager" --slurpfile manifest "$tmp/manifest.json" --arg namespace "$release_namespace"
}
