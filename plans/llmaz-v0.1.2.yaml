# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: llmaz-v0.1.2
version: 1.0.0
description: Upgrade llmaz to v0.1.2, which renames two switches

applies_to:
  llmaz: "<0.1.2"

release:
  product: llmaz
  version: 0.1.2
  previous: 0.1.1
  chart: oci://registry-1.docker.io/inftyai/llmaz
  chart_version: 0.0.8
  controller:
    deployment: "*llmaz-controller-manager"
    labels:
      app.kubernetes.io/part-of: llmaz
      control-plane: controller-manager
    container: manager

operator:
  version: 0.5.0
  plan: move-lws
  switch: leaderWorkerSet.enable
  namespace: lws-system

values:
  renames:
    - {old: backendRuntime.install, new: backendRuntime.enable}
    - {old: leaderWorkerSet.install, new: leaderWorkerSet.enable}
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
    - backendRuntime.enable
    - backendRuntime.llamacpp
    - backendRuntime.ollama
    - backendRuntime.sglang
    - backendRuntime.tgi
    - backendRuntime.vllm
    - leaderWorkerSet.enable
    - prometheus.enable

restarts:
  - workload: {api_version: inference.llmaz.io/v1alpha1, kind: Playground}
    cause: llmaz v0.1.2 changes the images and settings of the chart's BackendRuntimes

blueprints:
  - kind: BackendRuntime
    workload: {api_version: inference.llmaz.io/v1alpha1, kind: Playground}
    named_by: spec.backendRuntimeConfig.backendName
    default: vllm

notes:
  actions:
    - In your values, rename backendRuntime.install and leaderWorkerSet.install to end in `enable`.
    - The chart now renders Prometheus objects. Without the Prometheus operator, set prometheus.enable to false.
    - Apply the CRDs in the chart's crds/ folder. Helm does not upgrade them.
  affected: Everyone who installed llmaz v0.1.1 or earlier with Helm.
  how_to_tell:
    - text: The image of llmaz's controller ends in the installed version.
      command: [kubectl, get, deployments, --all-namespaces, --selector=app.kubernetes.io/part-of=llmaz, --output=wide]
  never:
    - >-
      Never run `helm upgrade --reuse-values`. It hides the new chart's defaults, and a chart that renders no lws
      deletes the LeaderWorkerSet CRD with every workload.
