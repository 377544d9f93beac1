# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: keda
title: KEDA
repository: https://kedacore.github.io/charts
homes: [github.com/kedacore, keda.sh]
reviewed_from: 2.15.0
reviewed_to: 2.20.2
# Upstream's notes forbid neither a rollback nor skipping a version.

# A patch runs before Helm if the installed version works with the new name, and otherwise after it.
versions:
  - version: 2.15.0
    kubernetes: ">=1.28,<=1.30"
    source: https://github.com/kedacore/keda/blob/main/CHANGELOG.md#v2150
    before:
      - require:
          absent:
            api_version: keda.sh/v1alpha1
            kind: [TriggerAuthentication, ClusterTriggerAuthentication]
            where: {spec: {podIdentity: {provider: {$or: [azure, aws-kiam]}}}}
        why: KEDA 2.15 has no pod identity provider azure or aws-kiam. Move these to azure-workload or aws.
        cases:
          fires: [{object: {spec: {podIdentity: {provider: azure}}}}]
          passes: [{object: {spec: {podIdentity: {provider: azure-workload}}}}]

  - version: 2.16.0
    kubernetes: ">=1.29,<=1.31"
    source: https://github.com/kedacore/keda/blob/main/CHANGELOG.md#v2160
    before:
      - &pulsar-overridden
        patch: &pulsar-overridden-patch
          <<: &scaled-objects {api_version: keda.sh/v1alpha1, kind: ScaledObject, each: spec.triggers}
          where: {type: pulsar, metadata: {msgBacklog: {$not: null}}}
          set: {metadata: {msgBacklogThreshold: null}}
        why: msgBacklog overrides msgBacklogThreshold, and is renamed to it next
        cases:
          fires: [{object: {spec: {triggers: [{type: pulsar, metadata: {msgBacklog: "5", msgBacklogThreshold: "9"}}]}}}]
          passes: [{object: {spec: {triggers: [{type: pulsar, metadata: {msgBacklog: "5"}}]}}}]
      - {<<: *pulsar-overridden, patch: {<<: *pulsar-overridden-patch, kind: ScaledJob}}
      - &pulsar
        patch: &pulsar-patch
          <<: *scaled-objects
          where: {type: pulsar}
          rename: [{old: metadata.msgBacklog, new: metadata.msgBacklogThreshold}]
        why: KEDA 2.16 reads only msgBacklogThreshold, not msgBacklog. Change your manifests too
        cases:
          fires: [{object: {spec: {triggers: [{type: pulsar, metadata: {msgBacklog: "5"}}]}}}]
          passes: [{object: {spec: {triggers: [{type: pulsar, metadata: {msgBacklogThreshold: "5"}}]}}}]
      - {<<: *pulsar, patch: {<<: *pulsar-patch, kind: ScaledJob}}

  - version: 2.16.1
    source: https://github.com/kedacore/keda/blob/v2.16.1/pkg/scalers/selenium_grid_scaler.go
    before:
      - tell: >-
          From KEDA 2.16.1, a selenium-grid trigger does not default platformName to linux, and a browserVersion that is
          unset or "latest" does not match every version.
        why: Set both to what your tests request, or these may not scale.
        when:
          objects:
            <<: &triggers {<<: *scaled-objects, kind: [ScaledObject, ScaledJob]}
            where:
              type: selenium-grid
              metadata: {$or: [{platformName: null}, {browserVersion: {$or: [null, latest]}}]}
        cases:
          fires:
            - object: {spec: {triggers: [{type: selenium-grid, metadata: {browserVersion: "131.0"}}]}}
            - object: {spec: {triggers: [{type: selenium-grid, metadata: {platformName: linux, browserVersion: latest}}]}}
          passes:
            - object: {spec: {triggers: [{type: selenium-grid, metadata: {platformName: linux, browserVersion: "131.0"}}]}}

  - version: 2.17.0
    kubernetes: ">=1.30,<=1.32"
    source: https://github.com/kedacore/keda/blob/main/CHANGELOG.md#v2170
    before:
      - require:
          absent:
            <<: *triggers
            where: {type: {$or: [external, external-push]}, metadata: {tlsCertFile: {$regex: .}}}
        why: >-
          KEDA 2.17 ignores tlsCertFile in an external trigger. Give the certificate as caCert in a
          TriggerAuthentication, and remove tlsCertFile.
        cases:
          fires: [{object: {spec: {triggers: [{type: external-push, metadata: {tlsCertFile: /certs/ca.crt}}]}}}]
          passes: [{object: {spec: {triggers: [{type: external, metadata: {scalerAddress: "scaler:9090"}}]}}}]
      - tell: These PrometheusRules use metrics that KEDA 2.17 does not export.
        why: >-
          Use keda_scaler_detail_errors_total, keda_scaled_object_errors_total, keda_scaled_job_errors_total,
          keda_trigger_registered_total, keda_resource_registered_total, and the latencies that end in _seconds. Check
          your dashboards too.
        when:
          objects:
            <<: &rules {api_version: monitoring.coreos.com/v1, kind: PrometheusRule, each: spec.groups}
            where:
              rules:
                $some:
                  expr:
                    $regex: '\bkeda_(scaler_(metrics_latency|errors|errors_total)|scaled_(object|job)_errors|(trigger|resource)_totals|internal_scale_loop_latency)\b'
        cases:
          fires: [{object: {spec: {groups: [{rules: [{expr: "rate(keda_scaler_errors[5m]) > 0"}]}]}}}]
          passes: [{object: {spec: {groups: [{rules: [{expr: keda_scaled_object_errors_total > 0}]}]}}}]
      - tell: From KEDA 2.17, a selenium-grid trigger assumes that its nodes have managed downloads enabled.
        why: If they do not, set enableManagedDownloads to "false" in the trigger.
        when:
          objects: {<<: *triggers, where: {type: selenium-grid, metadata: {enableManagedDownloads: null}}}
        cases:
          fires: [{object: {spec: {triggers: [{type: selenium-grid, metadata: {browserName: chrome}}]}}}]
          passes: [{object: {spec: {triggers: [{type: selenium-grid, metadata: {enableManagedDownloads: "false"}}]}}}]

  - version: 2.18.0
    kubernetes: ">=1.31,<=1.33"
    source: https://github.com/kedacore/keda/blob/main/CHANGELOG.md#v2180
    before:
      # Not one rename: where both are set, metadata.type is the one in effect.
      - patch:
          <<: *scaled-objects
          where: {type: {$or: [cpu, memory]}, metadata: {type: Utilization}}
          set: {metricType: Utilization, metadata: {type: null}}
        why: &metric-type KEDA 2.18 takes metricType in a cpu or memory trigger, and fails on metadata.type. Change your manifests too
        cases:
          fires: [{object: {spec: {triggers: [{type: cpu, metadata: {type: Utilization, value: "60"}}]}}}]
          passes: [{object: {spec: {triggers: [{type: cpu, metricType: Utilization, metadata: {value: "60"}}]}}}]
      - patch:
          <<: *scaled-objects
          where: {type: {$or: [cpu, memory]}, metadata: {type: AverageValue}}
          set: {metricType: AverageValue, metadata: {type: null}}
        why: *metric-type
        cases:
          fires: [{object: {spec: {triggers: [{type: memory, metadata: {type: AverageValue, value: 1Gi}}]}}}]
          passes: [{object: {spec: {triggers: [{type: datadog, metadata: {type: AverageValue}}]}}}]
      - &ibmmq-unsafe
        patch: &ibmmq-unsafe-patch
          <<: *scaled-objects
          where: {type: ibmmq, metadata: {tls: {$regex: "^(1|t|T|true|True|TRUE)$"}}}
          set: {metadata: {unsafeSsl: "true", tls: null}}
        why: &unsafe-ssl KEDA 2.18 takes unsafeSsl in an ibmmq trigger, and fails on tls. Change your manifests too
        when: {installed: ">=2.16"}
        cases:
          fires: [{object: &unverified {spec: {triggers: [{type: ibmmq, metadata: {tls: "true"}}]}}, installed: 2.16.0}]
          passes:
            - {object: {spec: {triggers: [{type: ibmmq, metadata: {tls: "false"}}]}}, installed: 2.16.0}
            - {object: *unverified, installed: 2.15.1}
      - {<<: *ibmmq-unsafe, patch: {<<: *ibmmq-unsafe-patch, kind: ScaledJob}}
      - &ibmmq-safe
        patch: &ibmmq-safe-patch
          <<: *scaled-objects
          where: {type: ibmmq, metadata: {tls: {$regex: "^(0|f|F|false|False|FALSE)$"}}}
          set: {metadata: {tls: null}}
        why: *unsafe-ssl
        cases:
          fires: [{object: {spec: {triggers: [{type: ibmmq, metadata: {tls: "false"}}]}}}]
          passes: [{object: {spec: {triggers: [{type: kafka, metadata: {tls: "false"}}]}}}]
      - {<<: *ibmmq-safe, patch: {<<: *ibmmq-safe-patch, kind: ScaledJob}}
      - tell: These PrometheusRules use webhook metrics that KEDA 2.18 does not export.
        why: Use keda_webhook_scaled_object_validations_total and keda_webhook_scaled_object_validation_errors_total.
        when:
          objects:
            <<: *rules
            where: {rules: {$some: {expr: {$regex: '\bkeda_webhook_scaled_object_validation_(total|errors)\b'}}}}
        cases:
          fires: [{object: {spec: {groups: [{rules: [{expr: keda_webhook_scaled_object_validation_errors}]}]}}}]
          passes: [{object: {spec: {groups: [{rules: [{expr: keda_webhook_scaled_object_validation_errors_total}]}]}}}]
      - tell: KEDA 2.18 reads a bare number as a beanstalkd trigger's timeout in milliseconds, and so waits 30 ms by default.
        why: Right after the upgrade, give the timeout a unit, as in "30s". Earlier versions reject a unit.
        source: https://github.com/kedacore/keda/pull/6997
        when:
          objects: {<<: *triggers, where: {type: beanstalkd, metadata: {timeout: {$or: [null, {$regex: "^[1-9][0-9]*$"}]}}}}
        cases:
          fires:
            - object: {spec: {triggers: [{type: beanstalkd, metadata: {tube: a}}]}}
            - object: {spec: {triggers: [{type: beanstalkd, metadata: {timeout: "10"}}]}}
          passes: [{object: {spec: {triggers: [{type: rabbitmq, metadata: {timeout: "10"}}]}}}]
      - &env-prefix
        tell: From KEDA 2.18, a variable from an envFrom that has a prefix is found only under its prefixed name.
        why: If a FromEnv setting of these names such a variable, add the prefix to it right after the upgrade.
        source: https://github.com/kedacore/keda/pull/6757
        when:
          objects: {<<: *scaled-objects, where: &from-env {metadata: {$regex: 'FromEnv":'}}}
          given:
            api_version: apps/v1
            kind: [Deployment, StatefulSet]
            each: spec.template.spec.containers
            where: &prefixed {envFrom: {$some: {prefix: {$regex: .}}}}
        cases:
          fires:
            - object:
                - &reads-env {spec: {triggers: &env-triggers [{type: rabbitmq, metadata: {hostFromEnv: HOST}}]}}
                - &with-prefix
                  apiVersion: apps/v1
                  kind: Deployment
                  spec: &prefixed-pods {template: {spec: {containers: [{envFrom: [{prefix: MQ_}]}]}}}
          passes: [{object: *reads-env}, {object: [{spec: {triggers: [{type: cron, metadata: {}}]}}, *with-prefix]}]
      - <<: *env-prefix
        when:
          objects:
            api_version: keda.sh/v1alpha1
            kind: ScaledJob
            where: {spec: {triggers: {$some: *from-env}, jobTargetRef: {template: {spec: {containers: {$some: *prefixed}}}}}}
        cases:
          fires: [{object: {spec: {triggers: *env-triggers, jobTargetRef: *prefixed-pods}}}]
          passes: [{object: *reads-env}]
      - tell: KEDA 2.18 deprecates the triggers gcp-pubsub, gcp-stackdriver and gcp-cloudtasks. They still work.
        why: Upstream advises a prometheus trigger that queries Cloud Monitoring.
        source: https://keda.sh/blog/2025-09-15-gcp-deprecations
        when:
          objects: {<<: *triggers, where: {type: {$or: [gcp-pubsub, gcp-stackdriver, gcp-cloudtasks]}}}
        cases:
          fires: [{object: {spec: {triggers: [{type: gcp-stackdriver}]}}}]
          passes: [{object: {spec: {triggers: [{type: gcp-storage}]}}}]
    after: # 2.15 reads unsafeSsl only with a client certificate
      - &ibmmq-from-2-15
        <<: *ibmmq-unsafe
        when: {installed: "<2.16"}
        cases: {fires: [{object: *unverified, installed: 2.15.1}], passes: [{object: *unverified, installed: 2.16.0}]}
      - {<<: *ibmmq-from-2-15, patch: {<<: *ibmmq-unsafe-patch, kind: ScaledJob}}

  - version: 2.19.0
    kubernetes: ">=1.32,<=1.34"
    source: https://github.com/kedacore/keda/blob/main/CHANGELOG.md#v2190
    before:
      - require: {absent: {<<: *triggers, where: {type: stan}}}
        why: KEDA 2.19 has no scaler for NATS Streaming (stan). Move to the trigger nats-jetstream.
        cases:
          fires: [{object: {spec: {triggers: [{type: cron}, {type: stan}]}}}]
          passes: [{object: {spec: {triggers: [{type: nats-jetstream}]}}}]

  - version: 2.20.0
    kubernetes: ">=1.33,<=1.35"
    source: https://github.com/kedacore/keda/blob/main/CHANGELOG.md#v2200
    before:
      - &pubsub-overridden
        patch: &pubsub-overridden-patch
          <<: *scaled-objects
          where: {type: gcp-pubsub, metadata: {subscriptionSize: {$not: null}}}
          set: {metadata: {value: null}}
        why: subscriptionSize overrides value, and is renamed to it next
        cases:
          fires: [{object: {spec: {triggers: [{type: gcp-pubsub, metadata: {subscriptionSize: "5", value: "9"}}]}}}]
          passes: [{object: {spec: {triggers: [{type: gcp-pubsub, metadata: {value: "9"}}]}}}]
      - {<<: *pubsub-overridden, patch: {<<: *pubsub-overridden-patch, kind: ScaledJob}}
      - &pubsub
        patch: &pubsub-patch
          <<: *scaled-objects
          where: {type: gcp-pubsub}
          rename: [{old: metadata.subscriptionSize, new: metadata.value}]
          set: {metadata: {mode: SubscriptionSize}}
        why: KEDA 2.20 takes mode and value in a gcp-pubsub trigger, and fails on subscriptionSize. Change your manifests too
        cases:
          fires: [{object: {spec: {triggers: [{type: gcp-pubsub, metadata: {subscriptionSize: "5"}}]}}}]
          passes: [{object: {spec: {triggers: [{type: gcp-pubsub, metadata: {mode: OldestUnackedMessageAge}}]}}}]
      - {<<: *pubsub, patch: {<<: *pubsub-patch, kind: ScaledJob}}
      - &cloudeye
        patch: &cloudeye-patch
          <<: *scaled-objects
          where: {type: huawei-cloudeye}
          rename: [{old: metadata.minMetricValue, new: metadata.activationTargetMetricValue}]
        why: KEDA 2.20 takes activationTargetMetricValue, and fails on minMetricValue. Change your manifests too
        when: {installed: ">=2.18"}
        cases:
          fires:
            - object: &with-minimum {spec: {triggers: [{type: huawei-cloudeye, metadata: {minMetricValue: "1"}}]}}
              installed: 2.19.0
          passes:
            - {object: {spec: {triggers: [{type: aws-cloudwatch, metadata: {minMetricValue: "1"}}]}}, installed: 2.19.0}
            - {object: *with-minimum, installed: 2.17.2}
      - {<<: *cloudeye, patch: {<<: *cloudeye-patch, kind: ScaledJob}}
      - require: {absent: {<<: *triggers, where: {type: influxdb, metadata: {authToken: {$regex: .}}}}}
        why: >-
          KEDA 2.20 fails on an authToken in the metadata of an influxdb trigger. Use authTokenFromEnv or a
          TriggerAuthentication.
        cases:
          fires: [{object: {spec: {triggers: [{type: influxdb, metadata: {authToken: a}}]}}}]
          passes: [{object: {spec: {triggers: [{type: influxdb, metadata: {authTokenFromEnv: TOKEN}}]}}}]
      - require:
          absent:
            <<: *triggers
            where: {type: azure-data-explorer, metadata: {clientSecretFromEnv: {$regex: .}}}
        why: >-
          KEDA 2.20 ignores clientSecretFromEnv in an azure-data-explorer trigger. Give clientSecret in a
          TriggerAuthentication, and remove clientSecretFromEnv.
        cases:
          fires: [{object: {spec: {triggers: [{type: azure-data-explorer, metadata: {clientSecretFromEnv: A}}]}}}]
          passes: [{object: {spec: {triggers: [{type: azure-data-explorer, metadata: {clientId: a}}]}}}]
      - require:
          absent:
            <<: *triggers
            where: {type: azure-eventhub, metadata: {unprocessedEventThreshold: {$regex: "^(0+$|-)"}}}
        why: KEDA 2.20 fails on an unprocessedEventThreshold below 1. Raise it.
        cases:
          fires: [{object: {spec: {triggers: [{type: azure-eventhub, metadata: {unprocessedEventThreshold: "0"}}]}}}]
          passes: [{object: {spec: {triggers: [{type: azure-eventhub, metadata: {unprocessedEventThreshold: "10"}}]}}}]
      - require:
          absent:
            api_version: keda.sh/v1alpha1
            kind: ScaledObject
            where:
              $or:
                - metadata: {name: {$regex: "^.{64}"}}
                - metadata: {name: {$regex: "^.{55}"}} # the HPA's name is keda-hpa-NAME
                  spec: {advanced: {horizontalPodAutoscalerConfig: {name: null}}}
                - spec: {advanced: {horizontalPodAutoscalerConfig: {name: {$regex: "^.{64}"}}}}
        why: >-
          The webhook of KEDA 2.20 rejects a ScaledObject if its name, or its HPA's, has more than 63 characters. Shorten
          the name, or set spec.advanced.horizontalPodAutoscalerConfig.name.
        cases:
          fires:
            - object: {metadata: &long {name: a-name-of-fifty-five-characters-which-is-one-too-many-x}}
            - object:
                spec:
                  advanced:
                    horizontalPodAutoscalerConfig: {name: a-name-of-sixty-four-characters-which-is-one-too-many-for-an-hpa}
          passes:
            - object: {metadata: {name: short}}
            - object: {metadata: *long, spec: {advanced: {horizontalPodAutoscalerConfig: {name: short}}}}
      - tell: KEDA 2.20 appends /loki/api/v1/query to the path in a loki trigger's serverAddress, which 2.19 ignores.
        why: Remove the path, unless Loki is served under it.
        when:
          objects:
            <<: *triggers
            where:
              type: loki
              metadata: {serverAddress: {$regex: '://[^/]+/(?!(loki(/api(/v1(/query)?)?)?/?)?$)'}}
        cases:
          fires: [{object: {spec: {triggers: [{type: loki, metadata: {serverAddress: "http://loki:3100/logs"}}]}}}]
          passes:
            - object: {spec: {triggers: [{type: loki, metadata: {serverAddress: "http://loki:3100/"}}]}}
            - object: {spec: {triggers: [{type: loki, metadata: {serverAddress: "http://loki/loki/api/v1/query"}}]}}
      - tell: From KEDA 2.20, an azure-pipelines trigger does not count jobs that have an agent.
        why: Check the target and the scalingStrategy of these, which may start fewer agents.
        when:
          objects: {<<: *triggers, where: {type: azure-pipelines}}
        cases:
          fires: [{object: {spec: {triggers: [{type: azure-pipelines}]}}}]
          passes: [{object: {spec: {triggers: [{type: azure-queue}]}}}]
      - tell: KEDA 2.20 deprecates buildId, selectAllActive and selectUnversioned in a temporal trigger.
        why: Move to workerDeploymentName and workerDeploymentBuildId.
        when:
          objects:
            <<: *triggers
            where: {type: temporal, metadata: {$regex: '"(buildId|selectAllActive|selectUnversioned)":'}}
        cases:
          fires: [{object: {spec: {triggers: [{type: temporal, metadata: {buildId: a}}]}}}]
          passes: [{object: {spec: {triggers: [{type: temporal, metadata: {taskQueue: a}}]}}}]
      - tell: KEDA 2.20 records events in the API group events.k8s.io, and this release does not create its own RBAC.
        why: Let the operator create and patch events in that group.
        when:
          values: {rbac: {create: false}}
        cases:
          fires: [{values: {rbac: {create: false}}}]
          passes: [{}]
    after: # 2.17 and older fail without minMetricValue
      - &cloudeye-from-2-17
        <<: *cloudeye
        when: {installed: "<2.18"}
        cases: {fires: [{object: *with-minimum, installed: 2.17.2}], passes: [{object: *with-minimum, installed: 2.18.0}]}
      - {<<: *cloudeye-from-2-17, patch: {<<: *cloudeye-patch, kind: ScaledJob}}
