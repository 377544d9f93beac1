# pods DEPLOYMENT: those that may still run. By owner, since its selector may match a neighbour's pods too.
pods() {
  kube get pods --namespace="$(namespace_of "$1")" --selector=pod-template-hash --output=json |
    query '[.items[] | select(belongs_to($name) and (has_ended | not))]' --arg name "${1##*/}"
}

running() (
  pods "$1" | query 'map(live)' > "$tmp/pods"
  require '.[] | .metadata.name as $pod | .status | (.initContainerStatuses, .containerStatuses)[]? | .state.waiting
    | select(.reason | IN(hopeless)) | "pod \($pod): \(.reason): \(.message)"' < "$tmp/pods"
  get "$1" > "$tmp/deployment"
  require '.status.conditions[]? | select(.type == "ReplicaFailure").message
    | select(test("forbidden") and (test("status unknown for quota|error looking up") | not))' < "$tmp/deployment"
  expect '. as $deployment | ($pods[0] | map(select(is_ready)) | length) as $ready
    | select(.status.observedGeneration < .metadata.generation
      or any($ready, ($pods[0] | length), .status.updatedReplicas // 0; . != $deployment.spec.replicas))
    | "\($ready) of \(.spec.replicas) ready. \(.status.conditions[-1].message // "")"' \
    --slurpfile pods "$tmp/pods" < "$tmp/deployment"
)

# pods_ended DEPLOYMENT LEAVING
pods_ended() {
  pods "$1" | expect 'select(length > $leaving) | "\(length) left"' --argjson leaving "$2"
}

ask_with() {
  printf %s "$1" > "$tmp/request"
}

# pods_answer DEPLOYMENT SERVICE PORT PATH PROTOCOL: the API server itself sends that request to every pod.
pods_answer() (
  namespace=$(namespace_of "$1")
  get "services/$namespace/$2" > "$tmp/service"
  targets=$(pods "$1" | query '.[] | live | "\(.metadata.name):\(port_behind($service[0]; $port))"' \
    --slurpfile service "$tmp/service" --argjson port "$3")
  [ -n "$targets" ] || { echo "there is no pod" >&2; exit 1; }
  for target in $targets; do
    url="/api/v1/namespaces/$namespace/pods/https:$target/proxy$4"
    said=$(kube create --request-timeout=5s --raw="$url" --filename="$tmp/request" 2>&1) && continue
    # A handler may reject this request in any way. NotFound means that it is not registered yet.
    case $5:$said in
      *"error trying to reach service"* | *pods/proxy*) ;;
      *"(BadRequest)"* | *"(UnsupportedMediaType)"* | *"(MethodNotAllowed)"* | *"(InternalError)"*) continue ;;
      api:*"(NotFound)"* | api:*"(Forbidden)"* | api:*"must be logged in"*) continue ;;
    esac
    printf 'pod %s: %s\n' "$target" "$said" >&2
    exit 1
  done
)

# routed DEPLOYMENT SERVICE alone|among-others
routed() (
  pods "$1" > "$tmp/pods"
  kube get endpointslices --namespace="$(namespace_of "$1")" --selector="kubernetes.io/service-name=$2" --output=json |
    expect '[.items[].endpoints[]? | select(.conditions.ready != false) | .targetRef.name // .addresses[0]]
      | (. - [$pods[0][] | live.metadata.name]) as $strangers
      | if . == $strangers then "the Service has no ready endpoint of ours"
        else $strangers[] | select($how == "alone") | "the Service also routes to \(.)" end' \
      --slurpfile pods "$tmp/pods" --arg how "$3"
)

dry_run() {
  printf %s "$1" > "$tmp/probe"
  kube create --dry-run=server --validate=false --filename="$tmp/probe" 2>&1 || true
}

# trusted OBJECT DENIAL FIRST SENTINEL: a denial by the first webhook, or reaching the second, proves a response.
trusted() (
  said=$(dry_run "$1")
  case $said in
    *"\"$3\" denied"*"$2"*) ;;
    *"\"$3\" denied"*) fail "another server responded: $said" ;;
    *"$4"*) [ -z "$2" ] || fail "the webhook admitted the probe that it should deny." ;;
    *) printf '%s\n' "$said" >&2; exit 1 ;;
  esac
)

# reached OBJECT FIRST SENTINEL: the probe goes to a path with no handler, so any HTTP response shows that TLS succeeded.
reached() (
  said=$(dry_run "$1")
  case $said in
    *"\"$2\" denied"* | *"$3"*) exit 0 ;;
    *'Post "'* | *deadline* | *"rate limiter"*) ;;
    *"$2"*"failed to call webhook: "* | *"$2"*"received invalid webhook response"*) exit 0 ;;
  esac
  printf '%s\n' "$said" >&2
  exit 1
)

# admitting OBJECT DENIAL always|unless-skipped
admitting() (
  said=$(dry_run "$1")
  case $3:$said in
    *"$2"* | unless-skipped:*"(server dry run)"* | unless-skipped:*"(Forbidden)"*) ;;
    *) printf '%s\n' "$said" >&2; exit 1 ;;
  esac
)

# uncalled NAMESPACE SERVICE...
uncalled() (
  namespace=$1
  shift
  kube get mutatingwebhookconfigurations,validatingwebhookconfigurations,crds,apiservices --output=json | require '
    .items[] | select(any(client_configs.service; .namespace == $namespace and IN(.name; $names | split(" ")[])))
    | "\(.kind) \(.metadata.name) still calls a Service in \($namespace)."' \
    --arg namespace "$namespace" --arg names "$*"
)
