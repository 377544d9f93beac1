# yaml-language-server: $schema=plan.schema.json
format: 1
kind: release
name: llmaz-v0.1.1
version: 1.0.0
description: Upgrade llmaz to v0.1.1, which brings lws 0.5.0

applies_to:
  llmaz: "<0.1.1"

release:
  product: llmaz
  version: 0.1.1
  previous: 0.1.0
  chart: oci://registry-1.docker.io/inftyai/llmaz
  chart_version: 0.0.7
  controller:
    deployment: "*llmaz-controller-manager"
    labels:
      app.kubernetes.io/part-of: llmaz
      control-plane: controller-manager
    container: manager

operator:
  version: 0.5.0
  plan: move-lws
  switch: leaderWorkerSet.install
  namespace: lws-system

by_hand:
  text: >-
    llmaz v0.0.9 and v0.1.0 run lws 0.4.2, which cannot leave lws-system. First upgrade with Helm to v0.1.1,
    which brings lws 0.5.0, and apply the CRDs in its crds/ folder.
  command:
    - helm
    - upgrade
    - ${release}
    - oci://registry-1.docker.io/inftyai/llmaz
    - --namespace=${release-namespace}
    - --version=0.0.7
    - --values=YOUR-VALUES.yaml

values:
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
    - lws goes from 0.4.2 to 0.5.0, the first version that can run outside lws-system.
  affected: Everyone who runs llmaz v0.1.0 or earlier.
  how_to_tell:
    - text: The image of llmaz's controller ends in the installed version.
      command: [kubectl, get, deployments, --all-namespaces, --selector=app.kubernetes.io/part-of=llmaz, --output=wide]
