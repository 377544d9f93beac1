# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: kueue-v0.16.0
version: 1.0.0
description: Upgrade Kueue to v0.16.0, which stores its objects in v1beta2

release:
  product: kueue
  version: 0.16.0
  previous: 0.15.0
  chart: oci://registry.k8s.io/kueue/charts/kueue

pass_through:
  version: 0.15.0
  why: no earlier controller can convert to v1beta2, so writes would be refused until the new one serves

before:
  - tell: >-
      Kueue v0.16 has no feature gate FlavorFungibilityImplicitPreferenceDefault, and by default it also watches
      Pods, Deployments, StatefulSets and LeaderWorkerSets.
    why: If you set that gate, take it out and use spec.flavorFungibility.preference in your ClusterQueues.

after:
  - tell: kubectl no longer knows Workloads as `wl`. Use `kwl` in your scripts.
