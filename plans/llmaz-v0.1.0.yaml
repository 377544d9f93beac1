# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: llmaz-v0.1.0
version: 1.0.0
description: Upgrade llmaz to v0.1.0

applies_to:
  llmaz: "<0.1.0"

release:
  product: llmaz
  version: 0.1.0
  previous: 0.0.9
  chart: oci://registry-1.docker.io/inftyai/llmaz
  chart_version: 0.0.6
  controller:
    deployment: "*llmaz-controller-manager"
    labels:
      app.kubernetes.io/part-of: llmaz
      control-plane: controller-manager
    container: manager

operator:
  version: 0.4.2
  plan: move-lws
  switch: leaderWorkerSet.install
  namespace: lws-system

by_hand:
  text: >-
    llmaz v0.0.9 and v0.1.0 run lws 0.4.2, which llmaz-migrate does not handle. Upgrade with Helm.
  command:
    - helm
    - upgrade
    - ${release}
    - oci://registry-1.docker.io/inftyai/llmaz
    - --namespace=${release-namespace}
    - --version=0.0.6
    - --values=YOUR-VALUES.yaml

values:
  distinctive: [backendRuntime, leaderWorkerSet]
  known:
    - fullnameOverride
    - nameOverride
    - global
    - kubernetesClusterDomain
    - serviceAccount
    - metricsService
    - webhookService
    - controllerManager.kubeRbacProxy
    - controllerManager.manager
    - controllerManager.podSecurityContext
    - controllerManager.replicas
    - controllerManager.serviceAccount
    - backendRuntime.install
    - leaderWorkerSet.install

notes:
  actions:
    - Apply the CRDs in the chart's crds/ folder. Helm does not upgrade them.
  affected: Everyone who runs llmaz v0.0.9.
  how_to_tell:
    - text: The image of llmaz's controller ends in the installed version.
      command: [kubectl, get, deployments, --all-namespaces, --selector=app.kubernetes.io/part-of=llmaz, --output=wide]
