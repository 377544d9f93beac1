fail() {
  printf 'FAILED: %s\n' "$*" >&2
  exit 9
}

# begin NAME AFTER: a block runs only on the right cluster, and only after a block that AFTER names.
begin() {
  block=$1
  last=$(cat "$work/last")
  [ "$last" != "$block" ] || { echo "$block: already done"; exit 0; }
  case "|$2|" in
    *"|$last|"*) ;;
    *) fail "$block is not next: the last block that finished is $last." ;;
  esac
  tmp=$(mktemp -d "$work/tmp.XXXXXX")
  trap 'rm -rf "$tmp"' EXIT
  trap 'exit 130' INT TERM HUP
  found=$(get namespaces//kube-system | query .metadata.uid)
  [ "$found" = "$cluster_uid" ] || fail "the context $context points to another cluster than this page is for."
}

finish() {
  echo "$block" > "$work/last"
  echo "$block: done"
}

kube() {
  kubectl ${kubeconfig:+"--kubeconfig=$kubeconfig"} --context="$context" --request-timeout=30s "$@" < /dev/null
}

# query FILTER [OPTION...]: jq, but it fails on no input, which is what a failed command in a pipe leaves.
query() (
  filter=$1
  shift
  jq -cnr -L "$work" "$@" "include \"tools\"; input | $filter"
)

# require FILTER [OPTION...]: passes if the filter prints nothing.
require() (
  complaints=$(query "$@")
  [ -z "$complaints" ] || fail "$complaints"
)

# expect FILTER [OPTION...]: the same, for a condition that may still become true.
expect() (
  complaints=$(query "$@")
  [ -z "$complaints" ] || { printf '%s\n' "$complaints" >&2; exit 1; }
)

# attempt SECONDS CONDITION...: tries until it holds or the time is up, and says which in $outcome.
attempt() {
  end=$(($(date +%s) + $1))
  shift
  while :; do
    set +e
    (set -e; "$@") 2> "$tmp/reason"
    outcome=$?
    set -e
    [ "$outcome" != 9 ] || { cat "$tmp/reason" >&2; exit 9; }
    [ "$outcome" != 0 ] && [ "$(date +%s)" -le "$end" ] || return 0
    sleep 1
  done
}

await() (
  attempt "$patience" "$@"
  [ "$outcome" = 0 ] || fail "$1: gave up after $patience s: $(cat "$tmp/reason")"
  echo "checked: $1"
)
