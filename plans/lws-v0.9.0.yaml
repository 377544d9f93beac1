# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: lws-v0.9.0
version: 1.0.0
description: Upgrade lws to v0.9.0, which adds DisaggregatedSet

release:
  product: lws
  version: 0.9.0
  previous: 0.8.0
  numbered_by: app # in lws's repository, the chart's own version never changes
  chart: oci://registry.k8s.io/lws/charts/lws

notes:
  actions:
    - The controller needs the DisaggregatedSet CRD, even where that feature is switched off.
