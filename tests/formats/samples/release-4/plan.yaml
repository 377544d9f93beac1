# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: llmaz-v0.1.4
version: 1.0.0
description: Upgrade llmaz to v0.1.4, which brings lws 0.6.1 and restarts Playgrounds

applies_to:
  llmaz: "<0.1.4"

release:
  product: llmaz
  version: 0.1.4
  previous: 0.1.3
  chart: oci://registry-1.docker.io/inftyai/llmaz
  chart_version: 0.0.10
  controller:
    deployment: "*llmaz-controller-manager"
    labels:
      app.kubernetes.io/part-of: llmaz
      control-plane: controller-manager
    container: manager

operator:
  version: 0.6.1
  plan: move-lws
  switch: leaderWorkerSet.enabled
  replicas_value: lws.replicaCount

values:
  renames:
    - {old: leaderWorkerSet.controller.replicas, new: lws.replicaCount}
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
    - backendRuntime.tensorrt_llm
    - globalConfig.configData
    - leaderWorkerSet.enabled
    - lws
    - kube-scheduler
    - prometheus.enabled
    - open-webui
    - envoy-gateway
    - gateway-helm
    - envoy-ai-gateway
    - ai-gateway-helm

restarts:
  - workload: {api_version: inference.llmaz.io/v1alpha1, kind: Playground}
    cause: llmaz v0.1.4 gives a Playground's pods a grace period of 130 s, which cannot be turned off
  - workload: {api_version: inference.llmaz.io/v1alpha1, kind: Service}
    cause: llmaz v0.1.4 writes the scheduler's name from its global config into a Service's pods
    unless_owned_by: Playground
    unless_set: spec.schedulerName
    templates: [spec.workloadTemplate.leaderTemplate, spec.workloadTemplate.workerTemplate]
    avoid:
      value: globalConfig.configData
      text: 'scheduler-name: ""'

blueprints:
  - kind: BackendRuntime
    workload: {api_version: inference.llmaz.io/v1alpha1, kind: Playground}
    named_by: spec.backendRuntimeConfig.backendName
    default: vllm

requires:
  - config_map: llmaz-global-config
    namespace: llmaz-system
    key: config.data
    example: 'scheduler-name: ""'
    otherwise: Without it, llmaz is Ready and deploys no model.

notes:
  actions:
    - The model of every Playground restarts. One with a single replica is down until it has loaded again.
    - lws 0.6.1 is a subchart in the release's namespace. Its Deployment and RBAC objects are renamed llmaz-lws-*.
    - In your values, rename leaderWorkerSet.controller.replicas to lws.replicaCount. leaderWorkerSet.namespace is gone.
    - The scheduler and the init container's image are set in the ConfigMap llmaz-global-config.
    - llmaz reads that ConfigMap from llmaz-system only. With the release in another namespace, create it there.
    - prometheus.enabled is false by default, where it was true. Set it to keep your monitoring.
    - Apply the CRDs in the chart's crds/ folder. Helm does not upgrade them.
  affected: Everyone who installed llmaz v0.1.3 or earlier with Helm.
  how_to_tell:
    - text: The image of llmaz's controller ends in the installed version.
      command: [kubectl, get, deployments, --all-namespaces, --selector=app.kubernetes.io/part-of=llmaz, --output=wide]
    - text: The namespace that lws runs in is in the first column.
      command: [kubectl, get, services, --all-namespaces, --field-selector=metadata.name=lws-webhook-service]
    - text: These models restart.
      command: [kubectl, get, playgrounds, --all-namespaces]
  never:
    - >-
      Never run `helm upgrade --reuse-values`. It hides the new chart's defaults, and a chart that renders no lws
      deletes the LeaderWorkerSet CRD with every workload.
    - >-
      Never run a plain `helm upgrade` on a cluster in use. It deletes lws's controller before the renamed one
      serves, and requests are refused meanwhile.
    - Never delete the LeaderWorkerSet CRD. Every workload goes with it.

afterwards:
  - when: helm
    text: >-
      Use `llmaz-migrate upgrade` for the next release too. A plain `helm upgrade` lets lws's webhook Service
      select llmaz's own pod again; `llmaz-migrate apply separate-services` repairs that.
  - when: helm
    text: To go back, do not use `helm rollback`, which causes an outage.
    command: [llmaz-migrate, rollback]
