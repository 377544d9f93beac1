# yaml-language-server: $schema=plan.schema.json
format: 1
kind: unbundle
name: unbundle-lws
version: 1.0.0
description: Give lws a Helm release of its own, which outlives llmaz's

applies_to:
  llmaz: ">=0.1.1"

parameters:
  chart:
    type: text
    required: true
    description: lws's own chart, as `helm upgrade` names it
  chart-version:
    type: text
    description: Its version; by default the latest
  to-namespace:
    type: namespace
    description: Where lws and its release go; by default lws stays where it is
  allow-restarts:
    type: boolean
    default: false
    description: Go on although that version of lws restarts workloads
  ignore-conditions:
    type: boolean
    default: false
    description: Do not watch whether LeaderWorkerSets become unavailable

product: llmaz
release: lws
sources: ["*/charts/lws/*", "*/templates/lws/*"]
replicas_value: replicaCount

afterwards:
  - text: >-
      lws is now the release ${release} in ${release-namespace}, and llmaz's values switch its own copy off. Keep
      that switch in your values file too, or llmaz's next upgrade brings a second lws.
