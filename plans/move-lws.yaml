# yaml-language-server: $schema=plan.schema.json
format: 1
kind: move
name: move-lws
version: 1.1.0
description: Move the LeaderWorkerSet operator to another namespace

applies_to:
  llmaz: ">=0.1.1,<0.1.4" # from v0.1.4 on, lws lives in the release's namespace
  lws: ">=0.5.0" # 0.4.2 has lws-system compiled in

parameters:
  to-namespace:
    type: namespace
    default: llmaz-system
    description: Where lws goes
  from-namespace:
    type: namespace
    description: Where lws is; found if left out
  deployment:
    type: name
    description: The name of lws's Deployment, if it was renamed
  strategy:
    type: choice
    choices: [surge, recreate]
    default: surge
    description: Start the new pods first (surge), or stop the old ones first, which refuses requests (recreate)
  delete-namespace:
    type: boolean
    default: false
    description: Delete the old namespace if nothing else is in it
  operator-version:
    type: version
    description: The version of lws, where its image does not tell
  image:
    type: image
    description: The image for the new pods, if the running one can no longer be pulled

operator:
  name: lws
  deployment: "*lws-controller-manager"
  container: manager
  lease: b8b2488c.x-k8s.io
  respects_fence: true
  crds: [leaderworkersets.leaderworkerset.x-k8s.io]
  # The chart's Services select a label that llmaz's own controller has too.
  pod_labels:
    app.kubernetes.io/name: lws
  chart_renders_namespace: true
  probe:
    path: /mutate--v1-pod
    denied_with: size annotation is unexpectedly missing
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        name: llmaz-migrate-probe
        labels:
          leaderworkerset.sigs.k8s.io/name: llmaz-migrate-probe
      spec:
        containers:
          - name: probe
            image: example.com/never-pulled:1
  workloads:
    - api_version: leaderworkerset.x-k8s.io/v1
      kind: LeaderWorkerSet
    - api_version: v1
      kind: Pod
      labels: leaderworkerset.sigs.k8s.io/name
    - api_version: apps/v1
      kind: ControllerRevision
      labels: leaderworkerset.sigs.k8s.io/name

checks: [version, installation, certificate, target, room, helm, gitops, permissions]

remedies:
  shared-endpoints: "Repair it with no restart: llmaz-migrate apply separate-services"
  unsupported-version: >-
    lws 0.4.2 cannot leave lws-system. First upgrade to llmaz v0.1.1, which brings lws 0.5.0:
    helm upgrade llmaz oci://registry-1.docker.io/inftyai/llmaz --namespace llmaz-system --version 0.0.7 -f YOUR-VALUES.yaml

steps: [protect, stage, recreate-webhooks, drain, switch-leases, hand-over, verify, clean-up]

afterwards:
  - when: helm
    bundled_with: {llmaz: "<0.1.3"}
    text: Upgrade llmaz to v0.1.3, which expects lws here.
    command:
      - llmaz-migrate
      - upgrade
      - oci://registry-1.docker.io/inftyai/llmaz
      - --version=0.0.9
      - --to-namespace=${to-namespace}
  - when: helm
    bundled_with: {llmaz: "<0.1.4"}
    text: >-
      With plain Helm, some requests are refused until you run `llmaz-migrate apply separate-services`.
      Give it leaderWorkerSet.namespace=${to-namespace} and a file from `llmaz-migrate values`, never --reuse-values.
  - when: own-release
    text: >-
      The release ${release} is still recorded in ${release-namespace}, and lws's own chart renders lws there. In place
      of its next upgrade, install it in ${to-namespace} over the moved objects (Helm 3.17 or later). Then delete the
      old records, sh.helm.release.v1.${release}.v* in ${release-namespace}. Never uninstall the old release: that
      deletes lws.
    command:
      - helm
      - upgrade
      - --install
      - ${release}
      - YOUR-CHART
      - --namespace=${to-namespace}
      - --values=YOUR-VALUES.yaml
      - --take-ownership
  - when: helm
    text: >-
      Do not run the old chart again, and do not `helm rollback` to a revision from before the move:
      either moves lws back to ${from-namespace} with an outage. To go back, run `llmaz-migrate rollback`.
  - when: no-helm
    text: >-
      Change the namespace to ${to-namespace} in the manifests that you install lws from. Applying the
      old manifests or running the old chart again would move lws back to ${from-namespace} with an outage.
