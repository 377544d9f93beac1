# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: llmaz-v0.1.3
version: 1.0.0
description: Upgrade llmaz to v0.1.3, which moves lws out of lws-system

applies_to:
  llmaz: "<0.1.3"

release:
  product: llmaz
  version: 0.1.3
  previous: 0.1.2
  chart: oci://registry-1.docker.io/inftyai/llmaz
  chart_version: 0.0.9
  controller:
    deployment: "*llmaz-controller-manager"
    labels:
      app.kubernetes.io/part-of: llmaz
      control-plane: controller-manager
    container: manager

operator:
  version: 0.5.0
  plan: move-lws
  switch: leaderWorkerSet.enabled
  namespace: llmaz-system
  namespace_value: leaderWorkerSet.namespace
  replicas_value: leaderWorkerSet.controller.replicas

values:
  renames:
    - {old: backendRuntime.enable, new: backendRuntime.enabled}
    - {old: leaderWorkerSet.enable, new: leaderWorkerSet.enabled}
    - {old: prometheus.enable, new: prometheus.enabled}
  known:
    - fullnameOverride
    - nameOverride
    - global
    - kubernetesClusterDomain
    - serviceAccount
    - metricsService
    - webhookService
    - controllerManager.manager
    - controllerManager.podSecurityContext
    - controllerManager.replicas
    - controllerManager.serviceAccount
    - backendRuntime.enabled
    - backendRuntime.llamacpp
    - backendRuntime.ollama
    - backendRuntime.sglang
    - backendRuntime.tgi
    - backendRuntime.vllm
    - leaderWorkerSet.enabled
    - leaderWorkerSet.namespace
    - leaderWorkerSet.controller.replicas
    - prometheus.enabled
    - open-webui
    - envoy-gateway
    - gateway-helm
    - envoy-ai-gateway
    - ai-gateway-helm
  subcharts:
    - {name: open-webui, switch: open-webui.enabled}
    - {name: gateway-helm, switch: envoy-gateway.enabled}
    - {name: ai-gateway-helm, switch: envoy-ai-gateway.enabled}

blueprints:
  - kind: BackendRuntime
    workload: {api_version: inference.llmaz.io/v1alpha1, kind: Playground}
    named_by: spec.backendRuntimeConfig.backendName
    default: vllm

notes:
  actions:
    - lws moves from lws-system to the namespace in leaderWorkerSet.namespace, by default llmaz-system.
    - In your values, rename backendRuntime.enable, leaderWorkerSet.enable and prometheus.enable to end in `enabled`.
    - lws runs 1 replica by default, where it ran 2. Set leaderWorkerSet.controller.replicas to keep 2.
    - Open WebUI, Envoy Gateway and Envoy AI Gateway are installed unless you turn them off.
    - Apply the CRDs in the chart's crds/ folder. Helm does not upgrade them.
  affected: Everyone whose llmaz chart, v0.1.2 or earlier, installed lws in lws-system.
  how_to_tell:
    - text: The image of llmaz's controller ends in the installed version.
      command: [kubectl, get, deployments, --all-namespaces, --selector=app.kubernetes.io/part-of=llmaz, --output=wide]
    - text: The namespace that lws runs in is in the first column.
      command: [kubectl, get, services, --all-namespaces, --field-selector=metadata.name=lws-webhook-service]
  never:
    - >-
      Never run `helm upgrade --reuse-values`. It hides the new chart's defaults, and a chart that renders no lws
      deletes the LeaderWorkerSet CRD with every workload.
    - >-
      Never run a plain `helm upgrade` while lws is in lws-system. Requests are refused until the new pods serve,
      and Helm deletes that namespace with all that is in it.
    - Never delete the LeaderWorkerSet CRD. Every workload goes with it.

afterwards:
  - when: helm
    text: >-
      Use `llmaz-migrate upgrade` for the next release too. A plain `helm upgrade` lets lws's webhook Service
      select llmaz's own pod again; `llmaz-migrate apply separate-services` repairs that.
  - when: helm
    text: To go back, do not use `helm rollback`, which causes an outage.
    command: [llmaz-migrate, rollback]
