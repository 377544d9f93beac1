# on OBJECT ARGUMENT...: kubectl on one object, which is written TYPE/NAMESPACE/NAME.
on() (
  type=${1%%/*} namespace=$(namespace_of "$1") name=${1##*/}
  shift
  case $1 in
    create) kube "$@" ;;
    *) kube "$@" --namespace="$namespace" -- "$type" "$name" ;;
  esac
)

# Prints null for an object that does not exist.
get() (
  found=$(on "$1" get --ignore-not-found --output=json --show-managed-fields)
  printf '%s\n' "${found:-null}"
)

namespace_of() (
  rest=${1#*/}
  echo "${rest%%/*}"
)

saved_file() {
  printf '%s/saved-%.200s.json' "$work" "$(printf %s "$1" | tr / _)"
}

# save OBJECT VERSION: keeps a copy, if the object is still the one that this page was printed from.
save() (
  get "$1" > "$tmp/object"
  require 'select(version != $printed) | "\($object) has changed since this page was printed. Print it again."' \
    --arg object "$1" --arg printed "$2" < "$tmp/object"
  mv "$tmp/object" "$(saved_file "$1")"
  echo "saved $1"
)

saved() {
  cat "$(saved_file "$1")"
}

not_terminating() {
  get "$1" | expect '.metadata.deletionTimestamp // empty | "it is being deleted"'
}

# create OBJECT < BODY, unless it exists.
create() (
  query . > "$tmp/body"
  await not_terminating "$1" > /dev/null
  get "$1" > "$tmp/found"
  if [ "$(cat "$tmp/found")" = null ]; then
    # kubectl create would rewrite this annotation, so it is added afterwards.
    query 'del(last_applied)' < "$tmp/body" > "$tmp/sent"
    on "$1" create --field-manager="$manager" --validate=false --filename="$tmp/sent" --output=json > "$tmp/found"
    echo "created $1"
  fi
  require 'select($body[0].metadata.annotations[run_mark] as $run | $run and $run != .metadata.annotations[run_mark])
    | "somebody else has created \($object). Remove or rename it."' \
    --slurpfile body "$tmp/body" --arg object "$1" < "$tmp/found"
  query 'last_applied // empty | . as $text | null | last_applied = $text' < "$tmp/body" > "$tmp/patch"
  [ ! -s "$tmp/patch" ] || send_patch "$1" > /dev/null
  [ -e "$(saved_file "$1")" ] || mv "$tmp/found" "$(saved_file "$1")"
)

send_patch() {
  on "$1" patch --field-manager="$manager" --type=merge --patch-file="$tmp/patch"
}

# edit OBJECT FILTER [OPTION...]: changes the object as it is now, by compare-and-swap, and reads it back.
# The filter sees the saved copy as $was. A rollback skips an object that does not exist.
edit() (
  object=$1 filter=$2
  shift 2
  was=$(saved_file "$object")
  [ -e "$was" ] || was=/dev/null
  for try in 1 2 3 4 5 6 7 8 9 10 11 12; do
    get "$object" > "$tmp/found"
    if [ "$(cat "$tmp/found")" = null ]; then
      case $block in back-*) exit 0 ;; esac
      fail "$object does not exist."
    fi
    query "\$saved[0] as \$was | patch_for($filter)" --slurpfile saved "$was" "$@" < "$tmp/found" > "$tmp/patch"
    [ -s "$tmp/patch" ] || exit 0
    send_patch "$object" 2> "$tmp/error" || grep -q Conflict "$tmp/error" || fail "$(cat "$tmp/error")"
  done
  fail "$object is still not as it should be after $try tries: something keeps changing it."
)

# remove OBJECT [ID]: with an ID, only if that is its UID or the run that created it.
remove() (
  state=$(get "$1" | query 'if . == null then "gone"
    elif IN($mark; "", .metadata.uid, .metadata.annotations[run_mark]) then "ours" else "other" end' --arg mark "${2-}")
  case $state in
    ours) on "$1" delete --ignore-not-found --wait=false ;;
    other) echo "$1 stays: somebody else created it." ;;
  esac
)

holds_nothing() (
  types=$(kube api-resources --namespaced --verbs=list --output=name)
  types=$(printf '%s\n' "$types" | grep -v -e '^events' -e '\.metrics\.k8s\.io$' | paste -s -d , -)
  kube get "$types" --namespace="$1" --output=json > "$tmp/contents" 2> "$tmp/error" || { cat "$tmp/error" >&2; exit 1; }
  expect '.items[] | "\(.kind) \(.metadata.name)"
    | select(IN("ServiceAccount default", "ConfigMap kube-root-ca.crt") | not)' < "$tmp/contents"
)

remove_namespace_if_empty() (
  attempt 30 holds_nothing "$1"
  if [ "$outcome" = 0 ]; then
    remove "namespaces//$1"
  else
    printf 'The namespace %s stays:\n%s\n' "$1" "$(cat "$tmp/reason")"
  fi
)

gone() {
  get "$1" | expect 'values | "it is being deleted"'
}

unedited() {
  get "$1" | require 'values | select(comparable != ($was[0] | comparable))
    | "\($object) was edited after it was copied. Roll back, then print a new page."' \
    --slurpfile was "$(saved_file "$1")" --arg object "$1"
}

# no_edit_lost OBJECT: before it is deleted.
no_edit_lost() {
  [ -e "$(saved_file "$1")" ] || return 0 # a rollback before the copy was created
  get "$1" | require 'values | . as $now | select(editable($now) != ($was[0] | editable($now)))
    | "\($object) was edited. Make that edit in the other namespace, delete this object, and paste the block again."' \
    --slurpfile was "$(saved_file "$1")" --arg object "$1"
}

# still OBJECT PATH: what the rollback would restore must not be out of date.
still() (
  [ -e "$(saved_file "$1")" ] || exit 0
  get "$1" | require "values | select([$2] != (\$was[0] | [$2]))"' | "\($path) of \($object) has changed since."' \
    --slurpfile was "$(saved_file "$1")" --arg object "$1" --arg path "$2"
)

# bound_only_by NAMESPACE ACCOUNT BINDINGS
bound_only_by() {
  kube get clusterrolebindings,rolebindings --all-namespaces --output=json | require '
    .items[] | select(binds($namespace; $account)) | "\(.metadata.namespace // "")/\(.metadata.name)"
    | select(IN($known[]) | not) | "the binding \(.) is newer than this page. Print it again."' \
    --arg namespace "$1" --arg account "$2" --argjson known "$3"
}
