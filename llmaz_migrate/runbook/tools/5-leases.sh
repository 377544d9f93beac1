# fence LEASE: a holder that is not a pod, for years. It records the overwritten holder, which may still lead.
fence() (
  home=$(get "namespaces//$(namespace_of "$1")")
  [ "$home" != null ] || exit 0
  jq -n --arg lease "$1" '$lease | split("/") | {apiVersion: "coordination.k8s.io/v1", kind: "Lease",
    metadata: {namespace: .[1], name: .[2]}}' | query fenced | create "$1"
  edit "$1" fenced
)

# fence_holds LEASE SECONDS: an election from client-go before 0.27 ignores a fence.
fence_holds() (
  for _ in $(seq "$2"); do
    sleep 1
    get "$1" | require 'select(is_fence | not) | "\(holder) leads despite the fence. Roll back at once."'
  done
)

# shorten LEASE SECONDS: the fence then expires, even if you stop here.
shorten() {
  edit "$1" 'if is_lasting_fence then .spec += {leaseDurationSeconds: $seconds, renewTime: stamp} else . end' \
    --argjson seconds "$2"
}

release() {
  edit "$1" 'if is_fence then .spec += {holderIdentity: "", leaseDurationSeconds: 1} else . end'
}

# leader LEASE DEPLOYMENT: the live pod that holds it, if any.
leader() (
  holder=$(get "$1" | query holder)
  pods "$2" | query '.[] | live | select(is_holder($holder)).metadata.name' --arg holder "$holder"
)

# bookmark DEPLOYMENT: from here on, outlast can see how its pods terminated.
bookmark() {
  since=$(kube get --raw="/api/v1/namespaces/$(namespace_of "$1")/pods?limit=1" | query .metadata.resourceVersion)
}

# A force-deleted pod is gone from the API while its process may still run.
ended_normally() (
  pods "$1" | expect '.[] | select(is_holder($holder)) | "it still runs"' --arg holder "$2"
  kube get --raw="/api/v1/namespaces/$(namespace_of "$1")/pods?watch=1&timeoutSeconds=1&resourceVersion=$since" |
    jq --slurp . | expect 'map(select(.object | is_holder($holder)))
      | select(.[-1].type == "DELETED" and (map(.object) | had_stopped) | not) | "it was not seen to terminate"' --arg holder "$2"
)

# outlast LEASE DEPLOYMENT SECONDS: until the overwritten holder has terminated, or its lease duration has passed.
outlast() (
  while :; do
    former=$(get "$1" | query 'former_holder // ""')
    [ -n "$former" ] || exit 0
    attempt "$3" ended_normally "$2" "$former"
    edit "$1" 'del(former_holder)'
    # A leader that releases the Lease as it exits may overwrite the fence, and a follower may have acquired it.
    edit "$1" fenced
  done
)

# fence_new_lease LEASE DEPLOYMENT SECONDS: never over a live leader, which would exit with its webhook server.
fence_new_lease() (
  bookmark "$2"
  pod=$(leader "$1" "$2")
  [ -n "$pod" ] || fence "$1"
  outlast "$@"
)

led() (
  pod=$(leader "$1" "$2")
  [ -n "$pod" ] || { echo "no live pod holds $1" >&2; exit 1; }
)

renewed() {
  get "$1" | expect 'select(IN(.spec.renewTime; $before, .spec.acquireTime)) | "not renewed yet"' --arg before "$2"
  led "$1" "$3"
}

# leading LEASE DEPLOYMENT
leading() (
  before=$(get "$1" | query .spec.renewTime)
  await renewed "$1" "$before" "$2"
)

# only_leader LEASE DEPLOYMENT OTHER_LEASE
only_leader() {
  get "$3" | require 'select(holder != "" and (is_fence | not)) | "\(holder) holds \($lease)."' --arg lease "$3"
  led "$1" "$2"
}
