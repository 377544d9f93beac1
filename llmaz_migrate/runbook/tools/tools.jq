def IN(value; choices):
  # As later versions have it. The one of jq 1.6 gives `choices` the wrong input.
  any(value == choices; .);
def version: "\(.metadata.uid)@\(.metadata.generation // .metadata.resourceVersion)";
def last_applied: .metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"];
def declared:
  del(.status, .metadata["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink"])
  | del(.metadata.annotations["deployment.kubernetes.io/revision"])
  | if .kind == "Service" and .spec.clusterIP != "None" then del(.spec.clusterIP, .spec.clusterIPs) else . end;
def comparable:
  declared | del(.metadata, .secrets, .spec.replicas) | if .kind == "Service" then del(.spec.selector) else . end;
def editable($now):
  [$now.metadata.managedFields[]? | select(.manager | test(controller_managers)) | .fieldsV1["f:metadata"][]? | keys[][2:]]
  as $theirs
  | [comparable, .spec.selector, (.metadata["labels", "annotations"] // {}
    | with_entries(select(.key | (test(bookkeeping_keys) or IN($theirs[])) | not)))];
def difference($new):
  if type == "object" and ($new | type) == "object"
  then . as $old | reduce (. + $new | keys[] | select($old[.] != $new[.])) as $key
    ({}; .[$key] = ($old[$key] | difference($new[$key])))
  else $new end;
def patch_for(change):
  .metadata.resourceVersion as $read | difference(change) | select(. != {}) | .metadata.resourceVersion = $read;
def swap($old; $new): if . == $old or . == $new then $new else error("edited since this page was printed") end;
def with_item($at; $item): . // [] | if any(. == $item) then . else .[:$at] + [$item] + .[$at:] end;
def with_named($at; $item): . // [] | if any(.name == $item.name) then . else with_item($at; $item) end;
def lines(rearranged): split("\n") | rearranged | join("\n");
def client_configs: (.webhooks[]?.clientConfig, .spec.conversion.webhook.clientConfig, .spec) | select(.service);
def binds($namespace; $name):
  .metadata.namespace as $own | any(.subjects[]?; .name == "system:serviceaccount:\($namespace):\($name)"
    or [.kind, .namespace // $own, .name] == ["ServiceAccount", $namespace, $name]);
def belongs_to($deployment):
  "\($deployment)-\(.metadata.labels["pod-template-hash"])" as $owner
  | any(.metadata.ownerReferences[]?; .kind == "ReplicaSet" and .name == $owner);
def has_ended: IN(.status.phase; "Succeeded", "Failed");
def live: select(.metadata.deletionTimestamp | not);
def is_ready: any(.status.conditions[]?; .type == "Ready" and .status == "True");
def had_stopped: any(.[]; .metadata.deletionTimestamp and is_ready) as $ended_ready | .[-1]
  | [.status.containerStatuses[]?.state] as $states | has_ended or ($states != [] and all($states[]; .terminated))
  or (all($states[]; .running.startedAt | not) and $ended_ready and (is_ready | not));
def hopeless: "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CrashLoopBackOff";
def port_behind($service; $port):
  [$service.spec.ports[]? | select(.port == $port).targetPort][0] as $target
  | ($target | numbers) // [.spec.containers[].ports[]? | select(.name == $target).containerPort][0]
  // error("the Service does not lead from port \($port) to its pods");
def is_holder($holder): .metadata.name as $pod | $holder | startswith($pod);
def holder: .spec.holderIdentity // "";
def former_holder: .metadata.annotations[former_holder_mark];
def stamp: now | strftime("%Y-%m-%dT%H:%M:%S.000000Z");
def is_fence: holder == fence_holder;
def is_lasting_fence: is_fence and .spec.leaseDurationSeconds == fence_seconds;
def fenced:
  if is_lasting_fence then . else
    if holder == "" or is_fence then . else former_holder = holder end
    | .spec += {holderIdentity: fence_holder, leaseDurationSeconds: fence_seconds, renewTime: stamp}
  end;
def recorded_in($manifest; $namespace):
  . as $live | $manifest[] | select([.kind, .metadata.name] == [$live.kind, $live.metadata.name])
  | select(IN($live.metadata.namespace; null, .metadata.namespace // $namespace));
def parts_at($key):
  $key[2:] as $selector
  | if $key[:2] == "f:" then objects | select(has($selector))[$selector]
    elif $key[:2] == "v:" then arrays[] | select(. == ($selector | fromjson))
    elif $key[:2] == "k:" then arrays[] | select(($selector | fromjson) as $keys | $keys + . == . + $keys)
    else empty end;
def fields_among($fields):
  . as $value | reduce ($fields | keys[]) as $key ({};
    . + ([$value | parts_at($key) | fields_among($fields[$key])
      | if $key[:2] == "k:" then {".": {}} + . else select(. != {} or $fields[$key] == {}) end
      | {($key): .}][-1] // {}));
def given_to_helm($manager; recorded):
  ([recorded][0] | del(.metadata.annotations[keep_mark])) as $recorded
  | (.metadata.managedFields // []) as $all | ($all | map(select(.manager == $manager))) as $ours
  | (($all[] | select([.manager, .operation] == ["helm", "Apply"]))
    // {manager: "helm", operation: "Apply", apiVersion, fieldsType: "FieldsV1"}) as $helms
  | if $ours == [] or $recorded == null then . else .metadata.managedFields =
      [reduce $ours[] as $one ($helms; . * {fieldsV1: ($recorded | fields_among($one.fieldsV1))})]
      + ($all - $ours - [$helms])
    end;
