# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: lws-v0.8.0
version: 1.0.0
description: Upgrade lws to v0.8.0, which restarts every workload; v0.9.0 does not

release:
  product: lws
  version: 0.8.0
  previous: 0.7.0
  numbered_by: app # in lws's repository, the chart's own version never changes
  chart: oci://registry.k8s.io/lws/charts/lws

restarts:
  - workload: {api_version: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet}
    cause: lws v0.8.0 takes the revision of an earlier version for a change (kubernetes-sigs/lws#797)
    fixed_in: 0.9.0

notes:
  never:
    - Never run a plain `helm upgrade` from v0.7.0 or earlier. It deletes the CRD, and every LeaderWorkerSet with it.
