# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: kueue
title: Kueue
chart: oci://registry.k8s.io/kueue/charts/kueue
reviewed_from: 0.13.0
reviewed_to: 0.19.2
# Upstream's notes do not forbid a rollback. The one version to pass through is under 0.16.0.

# A feature gate is set in controllerManager.featureGates, or in the text of the manager's configuration. The controller
# does not start with a gate that it does not know, or with a locked gate at the other value.
versions:
  - version: 0.13.0
    kubernetes: ">=1.29"
    source: https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.13.md
    before:
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: TASProfileMostFreeCapacity}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bTASProfileMostFreeCapacity:'}}
        why: Kueue 0.13 does not start with the feature gate TASProfileMostFreeCapacity. Remove it from your values.
        cases:
          fires: [{values: {controllerManager: {featureGates: [{name: TASProfileMostFreeCapacity, enabled: true}]}}}]
          passes: [{}]
      - tell: Kueue 0.13 creates ProvisioningRequests in the API version v1.
        why: Check that the Cluster Autoscaler is 1.31.1 or later.
        when:
          objects: {api_version: kueue.x-k8s.io/v1beta1, kind: ProvisioningRequestConfig}
        cases:
          fires: [{object: {}}]
          passes: [{}]

  - version: 0.13.8
    before:
      - &kubeconfigs
        tell: >-
          Kueue rejects a MultiKueue kubeconfig that has a token file, a CA file, basic authentication, an exec plugin or
          insecure-skip-tls-verify.
        why: Check the kubeconfigs of these MultiKueueClusters.
        source: &notes-0-15 https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.15.md
        when:
          target: "<0.14"
          objects: {api_version: kueue.x-k8s.io/v1beta1, kind: MultiKueueCluster}
        cases:
          fires: [{object: {}}]
          passes: [{}]

  - version: 0.14.0
    source: https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.14.md
    notes:
      never:
        - Never delete the Topology CRD. `llmaz-migrate upgrade` carries the objects across, with their UIDs.
    before:
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: QueueVisibility}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bQueueVisibility:'}}
        why: >-
          Kueue 0.14 does not start with the feature gate QueueVisibility. Remove it from your values. The visibility
          API lists pending Workloads.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: QueueVisibility, enabled: true}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  QueueVisibility: true"}}
          passes: [{}, {values: {managerConfig: {controllerManagerConfigYaml: "#  QueueVisibility: true"}}}]
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: {$regex: "^(ProvisioningACC|ConfigurableResourceTransformations|ManagedJobsNamespaceSelector)$"}, enabled: false}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\b(ProvisioningACC|ConfigurableResourceTransformations|ManagedJobsNamespaceSelector): *false'}}
        why: >-
          Kueue 0.14 does not start with the feature gate ProvisioningACC, ConfigurableResourceTransformations or
          ManagedJobsNamespaceSelector off. Remove it from your values.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: ProvisioningACC, enabled: false}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  ManagedJobsNamespaceSelector: false"}}
          passes: [{}, {values: {controllerManager: {featureGates: [{name: ProvisioningACC, enabled: true}]}}}]
      - tell: Kueue 0.14 refuses a number as the value of kueue.x-k8s.io/podset-group-name, which these Workloads have.
        why: Change the annotation in the templates of their jobs.
        when:
          objects:
            <<: &pod-sets
              api_version: &served [kueue.x-k8s.io/v1beta2, kueue.x-k8s.io/v1beta1]
              kind: Workload
              each: spec.podSets
            where: {topologyRequest: {podSetGroupName: {$regex: '^\d+$'}}}
        cases:
          fires: [{object: {spec: {podSets: [{topologyRequest: {podSetGroupName: "1"}}]}}}]
          passes: [{object: {spec: {podSets: [{topologyRequest: {podSetGroupName: group-1}}]}}}]
      - tell: Kueue 0.14 annotates the pods of a ProvisioningRequest only under autoscaling.x-k8s.io.
        why: Check that your provisioner does not need the annotations under cluster-autoscaler.kubernetes.io.
        when:
          objects: {api_version: *served, kind: ProvisioningRequestConfig}
        cases:
          fires: [{object: {}}]
          passes: [{}]
    after:
      - tell: >-
          Kueue's eviction metrics have the reason Deactivated, with the detail in the label underlying_cause. Adjust
          alerts and dashboards that match the previous reasons.

  - version: 0.14.3
    before:
      - <<: *kubeconfigs
        when:
          installed: "!=0.13.8,!=0.13.9,!=0.13.10"
          objects: &workers {api_version: *served, kind: MultiKueueCluster}
        cases:
          fires: [{object: {}, installed: 0.13.7}, {object: {}, installed: 0.14.2}]
          passes: [{}, {object: {}, installed: 0.13.8}]

  - version: 0.14.5
    source: https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.14.md
    before:
      - tell: Kueue needs Kubeflow Trainer 2.1 or later for TrainJobs.
        why: Check the version of Trainer.
        when:
          objects: {api_version: trainer.kubeflow.org/v1alpha1, kind: TrainJob, labels: &queued kueue.x-k8s.io/queue-name}
        cases:
          fires: [{object: &in-a-queue {metadata: {labels: {kueue.x-k8s.io/queue-name: a}}}}]
          passes: [{object: {}}]

  - version: 0.15.0
    source: *notes-0-15
    before:
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: {$regex: "^(ProvisioningACC|ExposeFlavorsInLocalQueue|ManagedJobsNamespaceSelector)$"}}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\b(ProvisioningACC|ExposeFlavorsInLocalQueue|ManagedJobsNamespaceSelector):'}}
        why: >-
          Kueue 0.15 does not start with the feature gate ProvisioningACC, ExposeFlavorsInLocalQueue or
          ManagedJobsNamespaceSelector. Remove it from your values.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: ProvisioningACC, enabled: true}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  ManagedJobsNamespaceSelector: true"}}
          passes: [{}, {values: {managerConfig: {controllerManagerConfigYaml: "#  ProvisioningACC: true"}}}]
      - require: {kubernetes: ">=1.34"}
        why: Kueue 0.15 uses resource.k8s.io/v1 for DynamicResourceAllocation. Upgrade the cluster, or turn the gate off.
        when:
          values:
            $or:
              - controllerManager: {featureGates: {$some: {name: DynamicResourceAllocation, enabled: true}}}
              - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bDynamicResourceAllocation: *true'}}
        cases:
          fires:
            - kubernetes: 1.33.0
              values: &dra {controllerManager: {featureGates: [{name: DynamicResourceAllocation, enabled: true}]}}
          passes: [{kubernetes: 1.34.0, values: *dra}, {kubernetes: 1.33.0}]
      - tell: Kueue 0.15 ignores the annotation kueue.x-k8s.io/queue-name, which these have without the label.
        why: Set the label kueue.x-k8s.io/queue-name, or their jobs run outside any queue.
        when:
          objects:
            - api_version: batch/v1
              kind: Job
              labels: "!kueue.x-k8s.io/queue-name"
              where: &annotated {metadata: {annotations: {kueue.x-k8s.io/queue-name: {$not: null}}}}
            - api_version: batch/v1
              kind: CronJob
              where:
                spec:
                  jobTemplate:
                    metadata:
                      annotations: {kueue.x-k8s.io/queue-name: {$not: null}}
                      labels: {kueue.x-k8s.io/queue-name: null}
        cases:
          fires: [{object: {metadata: {annotations: {kueue.x-k8s.io/queue-name: a}}}}]
          passes: [{object: *in-a-queue}]
      - tell: Kueue 0.15 deprecates the v1beta1 configuration that your values hold. It still works.
        why: >-
          In v1beta2, managedJobsNamespaceSelector replaces podOptions, queueVisibility is gone, and blockAdmission defaults
          to false. fairSharing and waitForPodsReady have no enable, and need preemptionStrategies and timeout.
        when:
          values: {managerConfig: {controllerManagerConfigYaml: &v1beta1 {$regex: config.kueue.x-k8s.io/v1beta1}}}
        cases:
          fires: [{values: &old-config {managerConfig: {controllerManagerConfigYaml: "apiVersion: config.kueue.x-k8s.io/v1beta1"}}}]
          passes: [{}]
      - tell: Kueue 0.15 stops reporting status.flavors of a LocalQueue.
        why: If a tool of yours reads it, read the flavors from the ClusterQueue.
        when:
          given: {api_version: *served, kind: LocalQueue, has: status.flavors}
        cases:
          fires: [{object: {status: {flavors: [{name: a}]}}}]
          passes: [{object: {status: {}}}]
      - tell: From Kueue 0.15, a job in a namespace outside managedJobsNamespaceSelector is not managed, even with a queue name.
        why: Check that the selector covers each namespace that has a LocalQueue.
        when:
          values: {managerConfig: {controllerManagerConfigYaml: {$regex: "(?m)^managedJobsNamespaceSelector:"}}}
        cases:
          fires: [{values: {managerConfig: {controllerManagerConfigYaml: "managedJobsNamespaceSelector: {}"}}}]
          passes: [{values: {managerConfig: {controllerManagerConfigYaml: "#managedJobsNamespaceSelector: {}"}}}]

  - version: 0.16.0
    source: &notes-0-16 https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.16.md
    pass_through:
      version: 0.15.0
      why: no earlier controller can convert to v1beta2, so writes would be refused until the new one serves
    before:
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: ConfigurableResourceTransformations}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bConfigurableResourceTransformations:'}}
        why: >-
          Kueue 0.16 does not start with the feature gate ConfigurableResourceTransformations. Remove it from your
          values.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: ConfigurableResourceTransformations, enabled: true}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  ConfigurableResourceTransformations: true"}}
          passes: [{}, {values: {managerConfig: {controllerManagerConfigYaml: "#  ConfigurableResourceTransformations: true"}}}]
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: FlavorFungibilityImplicitPreferenceDefault}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bFlavorFungibilityImplicitPreferenceDefault:'}}
        why: >-
          Kueue 0.16.0 to 0.16.3 do not start with the feature gate FlavorFungibilityImplicitPreferenceDefault. Remove
          it, and set spec.flavorFungibility.preference in your ClusterQueues.
        when: {target: "<0.16.4"}
        cases:
          fires:
            - target: 0.16.3
              values: &preference-gate
                controllerManager: {featureGates: [{name: FlavorFungibilityImplicitPreferenceDefault, enabled: true}]}
          passes: [{target: 0.16.4, values: *preference-gate}, {target: 0.16.3}]
      - tell: By default Kueue 0.16 also manages the Pods, Deployments, StatefulSets and LeaderWorkerSets that name a queue.
        why: Its webhooks then see every pod outside kube-system and its own namespace. To opt out, set integrations.frameworks.
        when:
          values: {managerConfig: {controllerManagerConfigYaml: null}}
        cases:
          fires: [{}]
          passes: [{values: *old-config}]
      - tell: From Kueue 0.16, waitForPodsReady.recoveryTimeout defaults to timeout, so a running job whose pods stay unready is evicted.
        why: Set recoveryTimeout if you want another limit.
        when:
          values:
            managerConfig:
              controllerManagerConfigYaml: {$regex: "(?m)^waitForPodsReady:", $not: {$regex: '(?m)^\s+recoveryTimeout:'}}
        cases:
          fires: [{values: &waits {managerConfig: {controllerManagerConfigYaml: "waitForPodsReady:\n  timeout: 5m"}}}]
          passes: [{}, {values: {managerConfig: {controllerManagerConfigYaml: "waitForPodsReady:\n  recoveryTimeout: 3m"}}}]
      - tell: Kueue 0.16 deactivates a ClusterQueue that has both a MultiKueue and a ProvisioningRequest admission check.
        why: Use these ProvisioningRequest checks only on the worker clusters.
        when:
          objects:
            api_version: *served
            kind: AdmissionCheck
            where: &provisions {spec: {controllerName: kueue.x-k8s.io/provisioning-request}}
          given: {api_version: *served, kind: AdmissionCheck, where: &dispatches {spec: {controllerName: kueue.x-k8s.io/multikueue}}}
        cases:
          fires: [{object: [{<<: *provisions, metadata: {name: a}}, {<<: *dispatches, metadata: {name: b}}]}]
          passes: [{object: *provisions}]
    after:
      - tell: kubectl does not know Workloads as `wl` in Kueue 0.16. Use `kwl` in your scripts.
      - tell: These were applied as kueue.x-k8s.io/v1beta1, which upstream plans to stop serving.
        why: Change their manifests to v1beta2.
        source: *notes-0-15
        when:
          objects:
            api_version: *served
            kind: [ClusterQueue, LocalQueue, ResourceFlavor]
            where:
              metadata:
                annotations:
                  kubectl.kubernetes.io/last-applied-configuration: {$regex: '"apiVersion": ?"kueue.x-k8s.io/v1beta1"'}
        cases:
          fires:
            - object:
                metadata:
                  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"kueue.x-k8s.io/v1beta1"}'}
          passes: [{object: {}}]

  - version: 0.16.2
    source: *notes-0-16
    before:
      - tell: Kueue 0.16.2 corrects flavorFungibility.preference, whose two values had each other's effect.
        why: Check that these ClusterQueues name the preference that you want.
        when:
          objects: {api_version: *served, kind: ClusterQueue, where: {spec: {flavorFungibility: {preference: {$not: null}}}}}
        cases:
          fires: [{object: {spec: {flavorFungibility: {preference: BorrowingOverPreemption}}}}]
          passes: [{object: {spec: {flavorFungibility: {whenCanPreempt: TryNextFlavor}}}}]

  - version: 0.16.9
    before:
      - &tas-gates
        tell: Kueue does not start with TopologyAwareScheduling off, unless each TAS gate that depends on it is off too.
        why: Also turn off TASProfileMixed, TASFailedNodeReplacement and the other TAS gates that are on by default.
        source: https://github.com/kubernetes-sigs/kueue/blob/v0.16.9/pkg/config/validation.go
        when:
          target: "<0.17"
          values: &without-tas
            $or:
              - controllerManager: {featureGates: {$some: {name: TopologyAwareScheduling, enabled: false}}}
              - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bTopologyAwareScheduling: *false'}}
        cases:
          fires: [{values: &tas-off {controllerManager: {featureGates: [{name: TopologyAwareScheduling, enabled: false}]}}}]
          passes: [{}]

  - version: 0.17.0
    source: https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.17.md
    before:
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: {$regex: "^(FlavorFungibilityImplicitPreferenceDefault|TASProfileLeastFreeCapacity)$"}}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\b(FlavorFungibilityImplicitPreferenceDefault|TASProfileLeastFreeCapacity):'}}
        why: >-
          Kueue 0.17 does not start with the feature gate FlavorFungibilityImplicitPreferenceDefault or
          TASProfileLeastFreeCapacity. Remove it from your values. A ClusterQueue takes the preference in
          spec.flavorFungibility.preference.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: FlavorFungibilityImplicitPreferenceDefault, enabled: true}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  TASProfileLeastFreeCapacity: true"}}
          passes: [{}, {values: {managerConfig: {controllerManagerConfigYaml: "#  FlavorFungibilityImplicitPreferenceDefault: true"}}}]
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: {$regex: "^(LendingLimit|MultiKueueBatchJobWithManagedBy|LocalQueueDefaulting|HierarchicalCohorts|ObjectRetentionPolicies|SanitizePodSets|PropagateBatchJobLabelsToWorkload)$"}, enabled: false}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\b(LendingLimit|MultiKueueBatchJobWithManagedBy|LocalQueueDefaulting|HierarchicalCohorts|ObjectRetentionPolicies|SanitizePodSets|PropagateBatchJobLabelsToWorkload): *false'}}
        why: >-
          Kueue 0.17 does not start with the feature gate LendingLimit, MultiKueueBatchJobWithManagedBy,
          LocalQueueDefaulting, HierarchicalCohorts, ObjectRetentionPolicies, SanitizePodSets or
          PropagateBatchJobLabelsToWorkload off. Remove it from your values.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: LendingLimit, enabled: false}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  PropagateBatchJobLabelsToWorkload: false"}}
          passes: [{}, {values: {controllerManager: {featureGates: [{name: LendingLimit, enabled: true}]}}}]
      - require:
          absent:
            api_version: v1
            kind: Pod
            labels: kueue.x-k8s.io/tas
            where:
              metadata: {annotations: {$not: {$regex: "kueue.x-k8s.io/podset-(required|preferred|unconstrained|slice-required)-topology"}}}
              status: {phase: {$not: {$or: [Succeeded, Failed]}}}
        why: >-
          Kueue 0.17 ignores the label kueue.x-k8s.io/tas, which alone identifies these pods from before 0.14 as
          topology-aware. Let their jobs finish, or recreate them.
        cases:
          fires: [{object: {metadata: &tas {labels: {kueue.x-k8s.io/tas: "true"}}, status: {phase: Running}}}]
          passes:
            - object: {metadata: *tas, status: {phase: Succeeded}}
            - object: {metadata: {<<: *tas, annotations: {kueue.x-k8s.io/podset-required-topology: rack}}}
      - tell: Kueue 0.17 changes the Workloads of autoscaling RayJobs. Pods of a scale-up during the upgrade stay gated.
        why: Let these RayJobs finish first.
        when:
          objects:
            api_version: ray.io/v1
            kind: RayJob
            where:
              metadata: {annotations: {kueue.x-k8s.io/elastic-job: "true"}}
              spec: &autoscales {rayClusterSpec: {enableInTreeAutoscaling: true}}
        cases:
          fires: [{object: {metadata: {annotations: {kueue.x-k8s.io/elastic-job: "true"}}, spec: *autoscales}}]
          passes: [{object: {spec: *autoscales}}]
      - tell: From Kueue 0.17, KueueViz takes its WebSocket URL from the backend's Ingress, not from an environment variable.
        why: Remove the variable, and check kueueViz.backend.ingress.host.
        when:
          values: {kueueViz: {frontend: {env: {$regex: WEBSOCKET_URL}}}}
        cases:
          fires: [{values: {kueueViz: {frontend: {env: [{name: REACT_APP_WEBSOCKET_URL, value: "wss://a"}]}}}}]
          passes: [{}]

  - version: 0.17.4
    before:
      - {<<: *tas-gates, when: {target: "<0.18", values: *without-tas}}

  - version: 0.17.7
    before:
      - &submitter
        tell: Kueue counts the submitter sidecar of these RayJobs against quota, by default 500m CPU and 200Mi each.
        why: Raise the quota of their ClusterQueues if it has no room for that.
        source: &notes-0-19 https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.19.md
        when:
          target: "<0.18"
          objects: &with-sidecar
            api_version: ray.io/v1
            kind: RayJob
            labels: *queued
            where: {spec: {submissionMode: SidecarMode}}
        cases:
          fires: [{object: {<<: *in-a-queue, spec: {submissionMode: SidecarMode}}}]
          passes: [{object: {<<: *in-a-queue, spec: {submissionMode: K8sJobMode}}}]

  - version: 0.18.0
    source: https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.18.md
    before:
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: {$regex: "^(SkipFinalizersForPodsSuspendedByParent|MultiKueueWaitForWorkloadAdmitted|MultiKueueRedoAdmissionOnEvictionInWorker)$"}, enabled: false}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\b(SkipFinalizersForPodsSuspendedByParent|MultiKueueWaitForWorkloadAdmitted|MultiKueueRedoAdmissionOnEvictionInWorker): *false'}}
        why: >-
          Kueue 0.18 does not start with the feature gate SkipFinalizersForPodsSuspendedByParent,
          MultiKueueWaitForWorkloadAdmitted or MultiKueueRedoAdmissionOnEvictionInWorker off. Remove it from your
          values.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: SkipFinalizersForPodsSuspendedByParent, enabled: false}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  MultiKueueRedoAdmissionOnEvictionInWorker: false"}}
          passes: [{}, {values: {controllerManager: {featureGates: [{name: SkipFinalizersForPodsSuspendedByParent, enabled: true}]}}}]
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: {$regex: "^(DynamicResourceAllocation|DRAExtendedResources)$"}, enabled: true}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\b(DynamicResourceAllocation|DRAExtendedResources): *true'}}
        why: >-
          Kueue 0.18 does not start with the feature gate DynamicResourceAllocation or DRAExtendedResources on. Remove
          it from your values. KueueDRAIntegration replaces DynamicResourceAllocation.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: DynamicResourceAllocation, enabled: true}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  DRAExtendedResources: true"}}
          passes: [{}, {values: {controllerManager: {featureGates: [{name: DynamicResourceAllocation, enabled: false}]}}}]
      - require:
          absent:
            api_version: *served
            kind: Workload
            where:
              metadata: {namespace: {$or: [kube-system, "${release-namespace}"]}}
              status: {conditions: {$not: {$some: {type: Finished, status: "True"}}}}
        why: >-
          The webhooks of Kueue 0.18 skip kube-system and Kueue's own namespace. Move these jobs to another namespace, or
          set a managedJobsNamespaceSelector that includes theirs.
        when:
          values: {managerConfig: {controllerManagerConfigYaml: {$not: {$regex: "(?m)^managedJobsNamespaceSelector:"}}}}
        cases:
          fires: [{object: {metadata: {namespace: kube-system}}}, {object: {metadata: {namespace: namespace}}}]
          passes:
            - object: {metadata: {namespace: shop}}
            - object: {metadata: {namespace: kube-system}, status: {conditions: [{type: Finished, status: "True"}]}}
      - tell: Kueue 0.18 does not start with TopologyAwareScheduling off, unless each TAS gate that depends on it is off too.
        why: >-
          Also turn off TASProfileMixed, TASHandleOverlappingFlavors, TASFailedNodeReplacement and the other TAS gates
          that are on by default.
        when: {values: *without-tas}
        cases:
          fires: [{values: *tas-off}]
          passes: [{}]
      - tell: Your configuration has externalFrameworks, and Kueue 0.18 changes the Go interface of a job integration.
        why: >-
          To build yours against 0.18, pass a client to RunWithPodSetsInfo, PodSets, PodsReady and ReclaimablePods, and
          get the event recorder from GetEventRecorder.
        when:
          values: &own-integration {managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^ +externalFrameworks:'}}}
        cases: &own-integration-cases
          fires: [{values: {managerConfig: {controllerManagerConfigYaml: "integrations:\n  externalFrameworks: [A.v1.b.io]"}}}]
          passes: [{}, {values: {managerConfig: {controllerManagerConfigYaml: "integrations:\n#  externalFrameworks:"}}}]
      - tell: Kueue 0.18 renames the label detailed_reason of kueue_evicted_workloads_once_total to underlying_cause.
        why: Update these PrometheusRules, and your dashboards.
        when:
          objects:
            api_version: monitoring.coreos.com/v1
            kind: PrometheusRule
            each: spec.groups
            where: {rules: {$some: {$regex: "(?=.*evicted_workloads_once_total).*detailed_reason"}}}
        cases:
          fires: [{object: {spec: {groups: [{rules: [{expr: "sum by (detailed_reason) (kueue_evicted_workloads_once_total)"}]}]}}}]
          passes: [{object: {spec: {groups: [{rules: [{expr: kueue_evicted_workloads_once_total}]}]}}}]

  - version: 0.18.3
    before:
      - {<<: *submitter, when: {installed: "!=0.17.7,!=0.17.8", target: "<0.19", objects: *with-sidecar}}

  # These three items are in 0.19.1 too.
  - version: 0.18.5
    before:
      - &group-size
        tell: Kueue rejects a change of leaderWorkerTemplate.size in these LeaderWorkerSets.
        why: To change the size, recreate the LeaderWorkerSet, or turn off the feature gate LWSImmutableGroupSize.
        source: *notes-0-19
        when: &when-group-size
          target: "<0.19"
          objects: {api_version: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, labels: *queued}
        cases:
          fires: [{object: *in-a-queue}]
          passes: [{object: {}}]
      - &slice-size
        require:
          absent:
            <<: *pod-sets
            where:
              topologyRequest:
                $or:
                  - {podSetSliceRequiredTopology: {$not: null}, podSetSliceSize: {$or: [null, 0]}}
                  - {podSetSliceRequiredTopology: null, podSetSliceSize: {$not: null}}
                  - $regex: '"(podSetSliceSize|size)": ?(0|-)'
        why: >-
          Kueue rejects a Workload unless podSetSliceRequiredTopology and a positive podSetSliceSize come together. Correct
          these, or turn off the feature gate TASValidateWorkloadSliceSize.
        source: *notes-0-19
        when: &when-slice-size
          target: "<0.19"
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: TASValidateWorkloadSliceSize, enabled: false}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bTASValidateWorkloadSliceSize: *false'}}
        cases:
          fires:
            - object: {spec: {podSets: [{topologyRequest: {podSetSliceRequiredTopology: rack}}]}}
            - object: {spec: {podSets: [{topologyRequest: {podsetSliceRequiredTopologyConstraints: [{size: 0}]}}]}}
          passes:
            - object: {spec: {podSets: [{topologyRequest: {podSetSliceRequiredTopology: rack, podSetSliceSize: 4}}]}}
            - object: {spec: {podSets: [{name: main}]}}
      - &recompute
        require:
          values:
            $or:
              - controllerManager: {featureGates: {$some: {name: TASRecomputeAssignmentWithinSchedulingCycle, enabled: false}}}
              - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bTASRecomputeAssignmentWithinSchedulingCycle: *false'}}
        why: With TopologyAwareScheduling off, Kueue starts only if TASRecomputeAssignmentWithinSchedulingCycle is off too.
        source: *notes-0-19
        when: &when-recompute {target: "<0.19", values: *without-tas}
        cases:
          fires: [{values: *tas-off}]
          passes: [{}]

  - version: 0.19.0
    source: *notes-0-19
    before:
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: {$regex: "^(LendingLimit|MultiKueueBatchJobWithManagedBy|LocalQueueDefaulting|SanitizePodSets|DynamicResourceAllocation|DRAExtendedResources)$"}}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\b(LendingLimit|MultiKueueBatchJobWithManagedBy|LocalQueueDefaulting|SanitizePodSets|DynamicResourceAllocation|DRAExtendedResources):'}}
        why: >-
          Kueue 0.19 does not start with the feature gate LendingLimit, MultiKueueBatchJobWithManagedBy,
          LocalQueueDefaulting, SanitizePodSets, DynamicResourceAllocation or DRAExtendedResources. Remove it from your
          values. KueueDRAIntegration replaces DynamicResourceAllocation.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: LendingLimit, enabled: true}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  DRAExtendedResources: true"}}
          passes: [{}, {values: {managerConfig: {controllerManagerConfigYaml: "#  LendingLimit: true"}}}]
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: ManagedJobsNamespaceSelectorAlwaysRespected, enabled: false}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bManagedJobsNamespaceSelectorAlwaysRespected: *false'}}
        why: >-
          Kueue 0.19 does not start with the feature gate ManagedJobsNamespaceSelectorAlwaysRespected off. Remove it
          from your values.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: ManagedJobsNamespaceSelectorAlwaysRespected, enabled: false}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  ManagedJobsNamespaceSelectorAlwaysRespected: false"}}
          passes: [{}, {values: {controllerManager: {featureGates: [{name: ManagedJobsNamespaceSelectorAlwaysRespected, enabled: true}]}}}]
      - require:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: MultiKueueAllowInsecureKubeconfigs, enabled: true}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bMultiKueueAllowInsecureKubeconfigs: *true'}}
        why: >-
          Kueue 0.19 does not start with the feature gate MultiKueueAllowInsecureKubeconfigs on. Remove it from your
          values. Give the kubeconfigs certificate-authority-data.
        cases:
          fires:
            - values: {controllerManager: {featureGates: [{name: MultiKueueAllowInsecureKubeconfigs, enabled: true}]}}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  MultiKueueAllowInsecureKubeconfigs: true"}}
          passes: [{}, {values: {controllerManager: {featureGates: [{name: MultiKueueAllowInsecureKubeconfigs, enabled: false}]}}}]
      - require:
          values:
            $or:
              - controllerManager: {featureGates: {$some: {name: TASMultiLayerTopology, enabled: false}}}
              - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bTASMultiLayerTopology: *false'}}
        why: With TopologyAwareScheduling off, Kueue 0.19 starts only if TASMultiLayerTopology is off too.
        source: &validation-0-19 https://github.com/kubernetes-sigs/kueue/blob/v0.19.0/pkg/config/validation.go
        when: {values: *without-tas}
        cases:
          fires: [{values: *tas-off}]
          passes:
            - {}
            - values: {managerConfig: {controllerManagerConfigYaml: "featureGates:\n  TopologyAwareScheduling: false\n  TASMultiLayerTopology: false"}}
      - require:
          values:
            $or:
              - controllerManager: {featureGates: {$some: {name: KueueDRAIntegrationExtendedResource, enabled: false}}}
              - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bKueueDRAIntegrationExtendedResource: *false'}}
        why: With KueueDRAIntegration off, Kueue 0.19 starts only if KueueDRAIntegrationExtendedResource is off too.
        source: *validation-0-19
        when:
          values: &without-dra
            $or:
              - controllerManager: {featureGates: {$some: {name: KueueDRAIntegration, enabled: false}}}
              - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bKueueDRAIntegration: *false'}}
        cases: &without-dra-cases
          fires: [{values: {controllerManager: {featureGates: [{name: KueueDRAIntegration, enabled: false}]}}}]
          passes:
            - {}
            - values:
                controllerManager:
                  featureGates:
                    - {name: KueueDRAIntegration, enabled: false}
                    - {name: KueueDRAIntegrationExtendedResource, enabled: false}
                    - {name: KueueDRAIntegrationPartitionableDevices, enabled: false}
      - require:
          values:
            $or:
              - controllerManager: {featureGates: {$some: {name: KueueDRAIntegrationPartitionableDevices, enabled: false}}}
              - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bKueueDRAIntegrationPartitionableDevices: *false'}}
        why: With KueueDRAIntegration off, Kueue 0.19 starts only if KueueDRAIntegrationPartitionableDevices is off too.
        source: *validation-0-19
        when: {values: *without-dra}
        cases: *without-dra-cases
      - tell: Kueue 0.19 turns waitForPodsReady on, so it evicts and requeues a job whose pods are not ready for 30 minutes.
        why: If your jobs need longer, set waitForPodsReady.timeout. The feature gate DisableWaitForPodsReady turns it off.
        when:
          values:
            $not:
              $or:
                - controllerManager: {featureGates: {$some: {name: DisableWaitForPodsReady, enabled: true}}}
                - managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bDisableWaitForPodsReady: *true'}}
            managerConfig:
              controllerManagerConfigYaml: {$not: {$or: [*v1beta1, {$regex: "(?m)^waitForPodsReady:"}]}}
        cases:
          fires: [{}]
          passes:
            - values: *waits
            - values: {controllerManager: {featureGates: [{name: DisableWaitForPodsReady, enabled: true}]}}
      - {<<: *submitter, when: {installed: "!=0.17.7,!=0.17.8,<0.18.3", objects: *with-sidecar}}
      - tell: Kueue 0.19 counts the autoscaler sidecar of these against quota, by default 500m CPU and 512Mi each.
        why: Raise the quota of their ClusterQueues if it has no room for that.
        when:
          objects:
            api_version: ray.io/v1
            kind: [RayCluster, RayJob, RayService]
            labels: *queued
            where: {spec: {$regex: '"enableInTreeAutoscaling": ?true'}}
        cases:
          fires: [{object: {<<: *in-a-queue, spec: {enableInTreeAutoscaling: true}}}]
          passes: [{object: {<<: *in-a-queue, spec: {enableInTreeAutoscaling: false}}}]
      - tell: Upstream plans to accept a MultiKueue kubeconfig file only under /etc/multikueue/kubeconfigs.
        why: Move the files of these MultiKueueClusters there, or use a Secret.
        when:
          objects:
            <<: *workers
            where:
              spec:
                $or:
                  - &elsewhere
                    kubeConfig: {locationType: Path, location: {$not: {$regex: ^/etc/multikueue/kubeconfigs/}}}
                  - clusterSource: *elsewhere
        cases:
          fires: [{object: {spec: {clusterSource: {kubeConfig: {locationType: Path, location: /config/a}}}}}]
          passes: [{object: {spec: {clusterSource: {kubeConfig: {locationType: Secret, location: a}}}}}]
      - tell: Kueue 0.19 deprecates multiKueue.clusterProfile.credentialsProviders, which your configuration has. It still works.
        why: After the upgrade, rename it to accessProviders. Kueue does not start with both.
        when:
          values: {managerConfig: {controllerManagerConfigYaml: {$regex: '(?m)^[^#\n]*\bcredentialsProviders:'}}}
        cases:
          fires: [{values: {managerConfig: {controllerManagerConfigYaml: "multiKueue:\n  clusterProfile:\n    credentialsProviders: []"}}}]
          passes: [{}, {values: {managerConfig: {controllerManagerConfigYaml: "#    credentialsProviders: []"}}}]
      - tell: The chart of Kueue 0.19 does not enable the integrations for Kubeflow Trainer v1, which these jobs use.
        why: Add their kinds to integrations.frameworks in managerConfig.controllerManagerConfigYaml.
        when:
          objects: {api_version: kubeflow.org/v1, kind: [PyTorchJob, TFJob, XGBoostJob, PaddleJob, JAXJob], labels: *queued}
          values: {managerConfig: {controllerManagerConfigYaml: null}}
        cases:
          fires: [{object: *in-a-queue}]
          passes: [{object: *in-a-queue, values: *waits}, {object: {}}]
      - tell: Your configuration has externalFrameworks, and Kueue 0.19 changes the Go interface of a job integration.
        why: To build yours against 0.19, pass a context to RestorePodSetsInfo.
        when: {values: *own-integration}
        cases: *own-integration-cases
      - tell: Kueue 0.19 warns of a negative subGroupCount, and 0.20 will reject it.
        why: Correct what creates these Workloads.
        when:
          objects: {<<: *pod-sets, where: {topologyRequest: {$regex: '"subGroupCount": ?-'}}}
        cases:
          fires: [{object: {spec: {podSets: [{topologyRequest: {subGroupCount: -1}}]}}}]
          passes: [{object: {spec: {podSets: [{topologyRequest: {subGroupCount: 2}}]}}}]

  - version: 0.19.1
    before:
      - {<<: *group-size, when: {<<: [&in-0-19 {installed: "!=0.18.5,!=0.18.6", target: ">=0.19.1"}, *when-group-size]}}
      - {<<: *slice-size, when: {<<: [*in-0-19, *when-slice-size]}}
      - {<<: *recompute, when: {<<: [*in-0-19, *when-recompute]}}
