# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: lws-v0.10.0
version: 1.0.0
description: Upgrade lws to v0.10.0, which has three CRDs

release:
  product: lws
  version: 0.10.0
  previous: 0.9.0
  numbered_by: app # in lws's repository, the chart's own version never changes
  chart: oci://registry.k8s.io/lws/charts/lws

notes:
  actions:
    - The controller needs all three CRDs in the chart's crds/ folder.
