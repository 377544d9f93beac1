# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: lws-v0.7.0
version: 1.0.0
description: Upgrade lws to v0.7.0, whose controller needs the new CRD

release:
  product: lws
  version: 0.7.0
  previous: 0.6.3
  numbered_by: app # in lws's repository, the chart's own version never changes
  chart: oci://registry.k8s.io/lws/charts/lws

notes:
  actions:
    - The controller relies on the new CRD's default for `partition`. The chart brings that CRD as a template.
