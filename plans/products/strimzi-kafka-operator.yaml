# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: strimzi-kafka-operator
title: Strimzi
chart: oci://quay.io/strimzi-helm/strimzi-kafka-operator
repository: https://strimzi.io/charts/
homes: [strimzi.io, github.com/strimzi]
reviewed_from: 0.42.0
reviewed_to: 1.2.0
# No route: upstream supports skipping minor versions. The Kafka versions below decide how far one upgrade can go.

restarts:
  - tell: Each new version of Strimzi restarts the pods that it manages, one at a time.
    why: A topic stays available only if it has more replicas than min.insync.replicas.
    when:
      objects:
        api_version: &any [kafka.strimzi.io/v1beta2, kafka.strimzi.io/v1] # v1 lacks the deprecated fields
        kind: [Kafka, KafkaConnect, KafkaMirrorMaker2, KafkaBridge]
        where: {metadata: {annotations: {strimzi.io/pause-reconciliation: {$not: "true"}}}}
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/0.51.0/documentation/modules/upgrading/proc-upgrade-cluster-operator.adoc
    cases:
      fires: [{object: {}}, {object: {apiVersion: kafka.strimzi.io/v1, kind: KafkaConnect}}]
      passes: [{}, {object: {metadata: {annotations: {strimzi.io/pause-reconciliation: "true"}}}}]

versions:
  - version: 0.43.0
    kubernetes: ">=1.23"
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0430
    before:
      - require:
          absent: &versioned
            api_version: *any
            kind: [Kafka, KafkaConnect, KafkaMirrorMaker2]
            where: {spec: {$or: [{kafka: {version: {$version: "<3.7"}}}, {version: {$version: "<3.7"}}]}}
        when: {target: "<0.45"}
        why: Strimzi 0.43 and 0.44 do not run Kafka 3.6. Upgrade these to Kafka 3.7 first.
        cases:
          fires: [{object: {spec: {kafka: {version: 3.6.2}}}}]
          passes: [{object: {spec: {kafka: {version: 3.7.1}}}}, {object: {spec: {kafka: {}}}}]

  - version: 0.44.0
    kubernetes: ">=1.25"
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0440
    before:
      - tell: The Topic Operator does not restore a finalizer that is removed from an unmanaged KafkaTopic.
        why: Check any script that relies on that finalizer.
        when:
          objects: {api_version: *any, kind: KafkaTopic, where: {metadata: {annotations: {strimzi.io/managed: "false"}}}}
        cases:
          fires: [{object: {metadata: {annotations: {strimzi.io/managed: "false"}}}}]
          passes: [{object: {}}]

  - version: 0.45.0
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0450
    before:
      - require:
          absent:
            <<: *versioned
            where: {spec: {$or: [{kafka: {version: {$version: "<3.8"}}}, {version: {$version: "<3.8"}}]}}
        when: {target: "<0.46"}
        why: Strimzi 0.45 does not run Kafka 3.7. Upgrade these to Kafka 3.8 first, with Strimzi 0.43 or 0.44.
        cases:
          fires: [{object: {spec: {kafka: {version: 3.7.1}}}}]
          passes: [{object: {spec: {kafka: {version: 3.8.0}}}}]

  - version: 0.46.0
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0460
    before:
      - require:
          absent:
            api_version: *any
            kind: Kafka
            where:
              $or: # a finished migration may leave spec.zookeeper behind
                - status: {kafkaMetadataState: {$not: {$or: [null, KRaft]}}}
                - spec: {zookeeper: {$not: null}}
                  status: {kafkaMetadataState: null}
                  metadata: {annotations: {strimzi.io/kraft: {$not: enabled}}}
        why: >-
          These Kafka clusters use ZooKeeper. Strimzi 0.46 can neither run nor migrate them. Migrate each to KRaft
          with Strimzi 0.45, until its status.kafkaMetadataState is KRaft.
        cases:
          fires:
            - object: {spec: {zookeeper: {replicas: 3}}}
            - object: {spec: {zookeeper: {replicas: 3}}, status: {kafkaMetadataState: ZooKeeper}}
            - object: {metadata: {annotations: {strimzi.io/kraft: enabled}}, status: {kafkaMetadataState: PreKRaft}}
          passes:
            - object: {metadata: {annotations: {strimzi.io/kraft: enabled}}, spec: {kafka: {}}}
            - object: {spec: {zookeeper: {replicas: 3}}, status: {kafkaMetadataState: KRaft}}
      - tell: Strimzi 0.46 and 0.47 do not reconcile a Kafka that lacks the annotations for KRaft and node pools.
        why: "Annotate each with strimzi.io/kraft=enabled and strimzi.io/node-pools=enabled."
        when:
          target: "<0.48"
          objects:
            api_version: *any
            kind: Kafka
            where:
              spec: {zookeeper: null}
              metadata: {annotations: {$not: {strimzi.io/kraft: enabled, strimzi.io/node-pools: enabled}}}
        source: https://github.com/strimzi/strimzi-kafka-operator/blob/0.46.0/cluster-operator/src/main/java/io/strimzi/operator/cluster/operator/assembly/KafkaAssemblyOperator.java#L227
        cases:
          fires: [{object: {metadata: {annotations: {strimzi.io/kraft: enabled}}}}]
          passes:
            - object: {metadata: {annotations: {strimzi.io/kraft: enabled, strimzi.io/node-pools: enabled}}}
            - {object: {}, target: 0.48.0}
      - require: {absent: {api_version: kafka.strimzi.io/v1beta2, kind: KafkaMirrorMaker}}
        why: Strimzi 0.46 has no MirrorMaker 1. Replace each with a KafkaMirrorMaker2, and delete it.
        cases: {fires: [{object: {}}], passes: [{object: {kind: KafkaMirrorMaker2}}]}
      - require:
          absent:
            <<: *versioned
            where: {spec: {$or: [{kafka: {version: &not-3-9 {$or: [{$version: "<3.9"}, 3.9.2]}}}, {version: *not-3-9}]}}
        when: {target: "<0.48"}
        why: >-
          Strimzi 0.46 and 0.47 run neither Kafka 3.8 nor 3.9.2, which came later. With Strimzi 0.45, set these to
          Kafka 3.9.0.
        cases:
          fires:
            - object: {spec: {kafka: {version: 3.8.1}}}
            - object: {kind: KafkaConnect, spec: {version: 3.9.2}}
          passes: [{object: {spec: {kafka: {version: 3.9.0}}}}, {object: {spec: {kafka: {}}}}]
      - require:
          absent: {<<: *versioned, where: {spec: {$or: [{kafka: {version: 3.9.1}}, {version: 3.9.1}]}}}
        when: {target: "<0.47"}
        why: Strimzi 0.46 does not know Kafka 3.9.1. Upgrade to Strimzi 0.47 instead.
        source: https://github.com/strimzi/strimzi-kafka-operator/blob/0.46.1/kafka-versions.yaml
        cases:
          fires: [{object: {spec: {kafka: {version: 3.9.1}}}, target: 0.46.1}]
          passes: [{object: {spec: {kafka: {version: 3.9.1}}}, target: 0.47.0}]
      - require: {values: {featureGates: {$not: {$regex: ContinueReconciliationOnManualRollingUpdateFailure}}}}
        why: >-
          Take ContinueReconciliationOnManualRollingUpdateFailure out of the value featureGates. It is always on, and
          the operator does not start with a gate that it does not know.
        cases:
          fires: [{values: {featureGates: -ContinueReconciliationOnManualRollingUpdateFailure}}]
          passes: [{}, {values: {featureGates: ""}}]
      - tell: Strimzi 0.46 ignores storage overrides, so a new volume of these brokers gets the common storage class.
        why: Use one KafkaNodePool for each storage class.
        when:
          objects: {api_version: *any, kind: [Kafka, KafkaNodePool], where: {spec: {$regex: '"overrides": \['}}}
        cases:
          fires: [{object: {spec: {kafka: {storage: {overrides: [{broker: 0, class: fast}]}}}}}]
          passes: [{object: {spec: {kafka: {storage: {class: fast}}}}}]
      - require:
          absent:
            api_version: *any
            kind: [Kafka, KafkaConnect, KafkaConnector, KafkaMirrorMaker2, KafkaBridge]
            where:
              spec: {$regex: 'io\.strimzi\.kafka\.(EnvVarConfigProvider|connect\.mirror\.IdentityReplicationPolicy)'}
        why: >-
          The images of Strimzi 0.46 lack Strimzi's EnvVarConfigProvider and IdentityReplicationPolicy. Use Apache
          Kafka's classes of the same names.
        cases:
          fires:
            - object: {spec: {config: {config.providers.env.class: io.strimzi.kafka.EnvVarConfigProvider}}}
          passes:
            - object:
                spec: {config: {config.providers.env.class: org.apache.kafka.common.config.provider.EnvVarConfigProvider}}
      - tell: Strimzi's pods lose the label statefulset.kubernetes.io/pod-name, by which these Services select them.
        why: Select by strimzi.io/pod-name.
        when:
          objects:
            api_version: v1
            kind: Service
            labels: app.kubernetes.io/managed-by!=strimzi-cluster-operator
            where:
              spec: {selector: {statefulset.kubernetes.io/pod-name: {$not: null}, $regex: '"strimzi\.io/|-kafka-\d+"'}}
        cases:
          fires: [{object: {spec: {selector: {statefulset.kubernetes.io/pod-name: shop-kafka-0}}}}]
          passes: [{object: {spec: {selector: {statefulset.kubernetes.io/pod-name: postgres-0}}}}]
      - tell: Kafka 4.0 logs with Log4j 2, and these have their own logging configuration.
        why: Convert it before they run Kafka 4.0. One that sets no version does so with this upgrade.
        when:
          objects: {<<: *versioned, where: {spec: {$or: [{kafka: {logging: {$not: null}}}, {logging: {$not: null}}]}}}
        cases:
          fires: [{object: {spec: {kafka: {logging: {type: external}}}}}]
          passes: [{object: {spec: {kafka: {}}}}]
      - tell: Kafka 4.0 has no JMX metrics unless metrics are configured, and these open a JMX port without that.
        why: Set spec.kafka.metricsConfig, or add the JmxReporter to metric.reporters.
        when:
          objects:
            api_version: *any
            kind: Kafka
            where:
              spec:
                kafka: {jmxOptions: {}, metricsConfig: null, config: {metric.reporters: {$not: {$regex: JmxReporter}}}}
        cases:
          fires: [{object: {spec: {kafka: {jmxOptions: {}}}}}]
          passes: [{object: {spec: {kafka: {jmxOptions: {}, metricsConfig: {type: jmxPrometheusExporter}}}}}]
    after:
      - tell: An Event about a pod's restart has the Kafka as its regarding object, and the pod as its related one.
        why: Update any field selector for those Events.

  - version: 0.47.0
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0470
    before:
      - tell: Kafka Connect uses PEM files for TLS, and these connectors override the location of a keystore or truststore.
        why: Override ssl.truststore.certificates and ssl.keystore.certificate.chain instead.
        when:
          objects:
            api_version: *any
            kind: KafkaConnector
            where: {spec: {config: {$regex: 'override\.ssl\.(trust|key)store\.location'}}}
        cases:
          fires: [{object: {spec: {config: {producer.override.ssl.truststore.location: /opt/a.p12}}}}]
          passes: [{object: {spec: {config: {database.ssl.truststore.location: /opt/a.p12}}}}]

  - version: 0.48.0
    kubernetes: ">=1.27"
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0480
    before:
      - require:
          absent:
            <<: *versioned
            where: {spec: {$or: [{kafka: {version: {$version: "<4"}}}, {version: {$version: "<4"}}]}}
        when: {target: "<0.51"}
        why: Strimzi 0.48 to 0.50 do not run Kafka 3. Upgrade these to Kafka 4.0 first, with Strimzi 0.46 or 0.47.
        cases:
          fires: [{object: {spec: {kafka: {version: 3.9.1}}}}]
          passes: [{object: {spec: {kafka: {version: 4.0.0}}}}]
      - tell: The User Operator stops ignoring the users * and ANONYMOUS, and so deletes ACLs that you made for them.
        why: To keep those, set STRIMZI_IGNORED_USERS_PATTERN in spec.entityOperator.template.userOperatorContainer.env.
        when:
          objects:
            api_version: *any
            kind: Kafka
            where:
              spec:
                kafka: {authorization: {}}
                entityOperator: {userOperator: {}, template: {$not: {$regex: STRIMZI_IGNORED_USERS_PATTERN}}}
        cases:
          fires: [{object: {spec: {kafka: {authorization: {type: simple}}, entityOperator: {userOperator: {}}}}}]
          passes: [{object: {spec: {kafka: {}, entityOperator: {userOperator: {}}}}}]
      - tell: Cruise Control drops its network goals where no network capacity is set.
        why: To keep them, set inboundNetwork and outboundNetwork in spec.cruiseControl.brokerCapacity.
        when:
          objects:
            api_version: *any
            kind: Kafka
            has: spec.cruiseControl
            where: {spec: {cruiseControl: {brokerCapacity: {$not: {$regex: boundNetwork}}}}}
        cases:
          fires: [{object: {spec: {cruiseControl: {}}}}]
          passes: [{object: {spec: {}}}, {object: {spec: {cruiseControl: {brokerCapacity: {inboundNetwork: 9KiB/s}}}}}]
    after:
      - tell: Each KafkaMirrorMaker2 gets a new RoleBinding, and its previous one is unused.
        why: Once NAME-mirrormaker2-role exists, delete NAME-connect-connect-role, unless a KafkaConnect has that NAME.
        when: {installed: ">=0.47", objects: {api_version: *any, kind: KafkaMirrorMaker2}}
        cases: {fires: [{object: {}, installed: 0.47.0}], passes: [{}, {object: {}, installed: 0.46.0}]}

  - version: 0.49.0
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0490
    before:
      - require:
          absent: {api_version: *any, kind: KafkaUser, each: spec.authorization.acls, has: operation}
        why: >-
          The User Operator of 0.49 reads the v1 API, which has no acls[].operation. Write `operations: [Read]` for
          `operation: Read`.
        cases:
          fires: [{object: {spec: {authorization: {acls: [{operations: [Write]}, {operation: Read}]}}}}]
          passes: [{object: {spec: {authorization: {acls: [{operations: [Read]}]}}}}]
      - tell: Strimzi stops adding an affinity rule that spreads the brokers of a rack-aware Kafka over zones.
        why: Unless its node pools have one, add topologySpreadConstraints or an affinity to the pod template.
        when:
          objects:
            api_version: *any
            kind: Kafka
            where: {spec: {kafka: {rack: {}, template: {pod: {topologySpreadConstraints: null, affinity: null}}}}}
        cases:
          fires: [{object: {spec: {kafka: {rack: {topologyKey: zone}}}}}]
          passes: [{object: {spec: {kafka: {rack: {topologyKey: zone}, template: {pod: {affinity: {}}}}}}}]
      - tell: A node pool's template is merged with its Kafka's, property by property, where it replaced it before.
        why: Check that these pools should get what spec.kafka.template sets.
        when:
          objects: {api_version: *any, kind: KafkaNodePool, has: spec.template}
          given: {api_version: *any, kind: Kafka, has: spec.kafka.template}
        cases:
          fires: [{object: [{spec: {template: {pod: {}}}}, {kind: Kafka, spec: {kafka: {template: {pod: {}}}}}]}]
          passes: [{object: [{spec: {template: {pod: {}}}}, {kind: Kafka, spec: {kafka: {}}}]}]
    after:
      - tell: The v1beta2 API is deprecated, and Strimzi 1.0 removes it.
        why: Convert your resources and manifests to v1 with Strimzi's v1-api-conversion tool.
      - tell: These use a deprecated setting that v1 lacks, and that the conversion tool does not convert.
        why: >-
          Use the type custom in place of oauth, keycloak and opa, and a template's volumes or env in place of
          externalConfiguration and a listener's authentication.secrets. Move spec.kafka.resources to the node pools.
        when:
          target: "<1"
          objects: &not-convertible
            api_version: *any
            kind: [Kafka, KafkaConnect, KafkaMirrorMaker2, KafkaBridge]
            where:
              spec:
                $or:
                  - kafka: {listeners: {$some: &oauth {authentication: {type: oauth}}}}
                  - kafka: {listeners: {$some: {authentication: {type: custom, secrets: {$not: null}}}}}
                  - kafka: {authorization: {type: {$or: [keycloak, opa]}}}
                  - kafka: {resources: {}}
                  - *oauth
                  - clusters: {$some: *oauth}
                  - externalConfiguration: {}
        cases: &not-convertible-cases
          fires:
            - object: {spec: {kafka: {listeners: [{authentication: {type: oauth}}]}}}
            - object: {spec: {kafka: {image: example.com/kafka:1, authorization: {type: opa}}}}
            - object: {kind: KafkaConnect, spec: {externalConfiguration: {env: [{name: A}]}}}
            - object: {spec: {kafka: {listeners: [{authentication: {type: custom, secrets: [{secretName: a, key: b}]}}]}}}
            - object: {spec: {kafka: {resources: {requests: {memory: 8Gi}}}}}
          passes:
            - object: {spec: {kafka: {listeners: [{authentication: {type: custom}}], authorization: {type: simple}}}}
            - object: {kind: KafkaConnect, spec: {resources: {requests: {memory: 2Gi}}}}
      - &heartbeat
        tell: The v1 API has no heartbeatConnector, and the conversion tool takes it out of these.
        why: To keep the heartbeats, first run that connector as a KafkaConnector of a KafkaConnect.
        source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0490
        when:
          target: "<1"
          objects: &heartbeats {api_version: *any, kind: KafkaMirrorMaker2, each: spec.mirrors, has: heartbeatConnector}
        cases:
          fires: [{object: {spec: {mirrors: [{sourceConnector: {}}, {heartbeatConnector: {tasksMax: 1}}]}}}]
          passes: [{object: {spec: {mirrors: [{sourceConnector: {}}]}}}]

  - version: 0.50.0
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0500
    before:
      - tell: Strimzi 0.50 forbids connector.plugin.version in a connector's config.
        why: Move it to the connector's field `version`, which Strimzi 0.49 added.
        when:
          objects:
            api_version: *any
            kind: [KafkaConnector, KafkaConnect, KafkaMirrorMaker2]
            where: {spec: {$regex: '"connector\.plugin\.version"'}}
        cases:
          fires: [{object: {spec: {config: {connector.plugin.version: "2.1"}}}}]
          passes: [{object: {spec: {version: "2.1"}}}]

  - version: 0.51.0
    kubernetes: ">=1.30"
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#0510
    before:
      - require:
          absent:
            <<: *versioned
            where: {spec: {$or: [{kafka: {version: {$version: "<4.1"}}}, {version: {$version: "<4.1"}}]}}
        when: {target: "<1.1"}
        why: Strimzi 0.51 and 1.0 do not run Kafka 4.0. Upgrade these to Kafka 4.1 first, with Strimzi 0.48 to 0.50.
        cases:
          fires: [{object: {spec: {kafka: {version: 4.0.1}}}}]
          passes: [{object: {spec: {kafka: {version: 4.1.0}}}}]
      - tell: Listeners of the type ingress are deprecated, since ingress-nginx is archived.
        why: They keep working. Plan a move to another type.
        when: {objects: {api_version: *any, kind: Kafka, each: spec.kafka.listeners, where: {type: ingress}}}
        cases:
          fires: [{object: {spec: {kafka: {listeners: [{type: internal}, {type: ingress}]}}}}]
          passes: [{object: {spec: {kafka: {listeners: [{type: internal}]}}}}]

  - version: 1.0.0
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#100
    pass_through: {version: 0.49.0, why: "only 0.49 to 0.51 serve both v1beta2 and v1, so resources are converted there"}
    before:
      - tell: Strimzi 1.0 serves only the v1 API. The upgrade migrates the storage version, but converts no field.
        why: First run `convert-resource` of Strimzi's v1-api-conversion tool, and convert your manifests too.
        when:
          objects:
            api_version: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            name: kafkas.kafka.strimzi.io
            where: {status: {storedVersions: {$some: v1beta2}}}
        source: &conversion https://github.com/strimzi/strimzi-kafka-operator/blob/0.51.0/documentation/assemblies/upgrading/assembly-api-conversion.adoc
        cases:
          fires: [{object: {status: {storedVersions: [v1beta2]}}}]
          passes: [{object: {status: {storedVersions: [v1]}}}]
      - {<<: *heartbeat, when: {objects: *heartbeats}}
      - require: {absent: *not-convertible}
        why: >-
          The v1 API has no type oauth, keycloak or opa, no externalConfiguration, no authentication.secrets in a
          listener, and no spec.kafka.resources. The conversion tool does not convert them. Use the type custom, a
          template's volumes or env, and the node pools' resources.
        source: *conversion
        cases: *not-convertible-cases
      - require:
          absent:
            api_version: *any
            kind: [KafkaConnect, KafkaMirrorMaker2]
            where: {spec: {groupId: null, target: null}}
        why: >-
          The v1 API requires spec.groupId in a KafkaConnect, and spec.target in a KafkaMirrorMaker2. With Strimzi 0.49
          to 0.51, run `convert-resource` of Strimzi's v1-api-conversion tool.
        source: *conversion
        cases:
          fires:
            - object: {spec: {config: {group.id: shop}}}
            - object: {kind: KafkaMirrorMaker2, spec: {connectCluster: b}}
          passes: [{object: {spec: {groupId: shop}}}, {object: {kind: KafkaMirrorMaker2, spec: {target: {alias: b}}}}]
      - require:
          absent:
            api_version: *any
            kind: Kafka
            where:
              spec:
                kafka:
                  authorization: {$or: [{type: opa}, {authorizerClass: {$regex: openpolicyagent}}]}
                  image: null
                  template: {pod: {volumes: null}}
        why: >-
          The images of Strimzi 1.0 lack the Open Policy Agent authorizer. Add it with your own image or a volume, and
          use the authorization type custom.
        cases:
          fires: [{object: {spec: {kafka: {authorization: {type: opa}}}}}]
          passes:
            - object: {spec: {kafka: {authorization: {type: simple}}}}
            - object:
                spec: {kafka: {image: example.com/kafka:1, authorization: {authorizerClass: org.openpolicyagent.A}}}
      - tell: Version 0.2 of the Kafka Access Operator cannot read the v1 API.
        why: Upgrade it to 0.3 or later.
        when:
          objects:
            api_version: apps/v1
            kind: Deployment
            each: spec.template.spec.containers
            where: {image: {$regex: strimzi/access-operator, $version: "<0.3"}}
        cases:
          fires: [{object: {spec: {template: {spec: {containers: [{image: "quay.io/strimzi/access-operator:0.2.0"}]}}}}}]
          passes: [{object: {spec: {template: {spec: {containers: [{image: "quay.io/strimzi/access-operator:0.3.0"}]}}}}}]
      - tell: The HTTP Bridge serves /metrics on the port 8081, and not on its HTTP port.
        why: Update what scrapes these.
        when:
          objects:
            api_version: *any
            kind: KafkaBridge
            where: {spec: {$or: [{enableMetrics: true}, {metricsConfig: {}}]}}
        cases:
          fires: [{object: {spec: {metricsConfig: {type: strimziMetricsReporter}}}}]
          passes: [{object: {spec: {replicas: 1}}}]
      - tell: Kafka Connect builds its images with Buildah in place of Kaniko.
        why: To keep Kaniko, add -UseConnectBuildWithBuildah to the value featureGates.
        when:
          objects: {api_version: *any, kind: KafkaConnect, has: spec.build}
          values: {featureGates: {$not: {$regex: UseConnectBuildWithBuildah}}}
        cases:
          fires: [{object: {spec: {build: {}}}}]
          passes: [{object: {spec: {build: {}}}, values: {featureGates: -UseConnectBuildWithBuildah}}]

  - version: 1.0.1
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#101
    before:
      - tell: Strimzi deletes the Entity Operator of a Kafka whose watchedNamespace is not the Kafka's own namespace.
        why: If that is so for these, add STRIMZI_ENTITY_OPERATOR_WATCHED_NAMESPACE_ENABLED=true to the value extraEnvs.
        when:
          objects:
            api_version: *any
            kind: Kafka
            where: {spec: {entityOperator: {$some: {watchedNamespace: {$not: null}}}}}
          values: {extraEnvs: {$not: {$some: {name: STRIMZI_ENTITY_OPERATOR_WATCHED_NAMESPACE_ENABLED}}}}
        cases:
          fires: [{object: &watching {spec: {entityOperator: {topicOperator: {watchedNamespace: topics}}}}}]
          passes:
            - object: {spec: {entityOperator: {topicOperator: {}}}}
            - object: *watching
              values: {extraEnvs: [{name: STRIMZI_ENTITY_OPERATOR_WATCHED_NAMESPACE_ENABLED, value: "true"}]}

  - version: 1.1.0
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#110
    before:
      - require:
          absent:
            <<: *versioned
            where: {spec: {$or: [{kafka: {version: {$version: "<4.2"}}}, {version: {$version: "<4.2"}}]}}
        why: Strimzi 1.1 does not run Kafka 4.1. Upgrade these to Kafka 4.2 first, with Strimzi 0.51 or 1.0.
        cases:
          fires: [{object: {spec: {kafka: {version: 4.1.2}}}}]
          passes: [{object: {spec: {kafka: {version: 4.2.0}}}}]
      - tell: The Entity Operator's ports named healthcheck become healthcheck-to and healthcheck-uo.
        why: Use the new names in these.
        when:
          objects:
            - api_version: monitoring.coreos.com/v1
              kind: [PodMonitor, ServiceMonitor]
              where: &healthcheck {spec: {$regex: '^(?=.*(entity-operator|strimzi)).*[pP]ort": "healthcheck"'}}
            - {api_version: networking.k8s.io/v1, kind: NetworkPolicy, where: *healthcheck}
        cases:
          fires:
            - object: {spec: {selector: {matchLabels: {a: entity-operator}}, podMetricsEndpoints: [{port: healthcheck}]}}
          passes:
            - object: {spec: {selector: {matchLabels: {a: shop}}, podMetricsEndpoints: [{port: healthcheck}]}}
            - object: {spec: {selector: {matchLabels: {a: strimzi}}, podMetricsEndpoints: [{port: healthcheck-to}]}}

  - version: 1.2.0
    source: https://github.com/strimzi/strimzi-kafka-operator/blob/main/CHANGELOG.md#120
    before:
      - require: {values: {featureGates: {$not: {$regex: ServerSideApplyPhase1}}}}
        why: >-
          Take ServerSideApplyPhase1 out of the value featureGates. It is always on, and the operator does not start
          with a gate that it does not know.
        cases: {fires: [{values: {featureGates: +ServerSideApplyPhase1}}], passes: [{}]}
      - tell: The operator's containers get a security context for the restricted Pod Security Standard.
        why: If that does not suit the cluster, override it with the value securityContext.
        when: {values: {securityContext: null}}
        cases: {fires: [{}], passes: [{values: {securityContext: {runAsUser: 1001}}}]}
      - tell: The metric strimzi_resource_state is removed, and these rules use it.
        why: Use kube-state-metrics for the state of Strimzi's resources.
        when:
          objects:
            api_version: monitoring.coreos.com/v1
            kind: PrometheusRule
            where: {spec: {$regex: strimzi_resource_state}}
        cases:
          fires: [{object: {spec: {groups: [{rules: [{expr: strimzi_resource_state == 0}]}]}}}]
          passes: [{object: {spec: {groups: [{rules: [{expr: up == 0}]}]}}}]
