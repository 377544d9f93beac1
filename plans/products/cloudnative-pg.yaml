# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: cloudnative-pg
title: CloudNativePG
repository: https://cloudnative-pg.github.io/charts
homes: [cloudnative-pg.io, github.com/cloudnative-pg]
reviewed_from: 0.21.0
reviewed_to: 0.29.0
# Upstream's notes do not forbid a rollback.
route:
  through: minor
  required: false
  why: upstream advises against skipping a version of the operator
  source: &guide https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/installation_upgrade.md

restarts:
  - tell: >-
      The new operator restarts the instances of each Cluster in turn, and the primary last, so clients must reconnect.
      A Cluster with one instance is down meanwhile.
    why: >-
      To update the instances in place, set config.data.ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES to "true". To spread
      the restarts, set CLUSTERS_ROLLOUT_DELAY there.
    source: *guide
    when:
      objects: &running
        api_version: postgresql.cnpg.io/v1
        kind: Cluster
        where: {metadata: {annotations: {cnpg.io/hibernation: {$not: "on"}}}}
      values:
        $not: &in-place
          $or:
            - config: {data: {ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES: {$or: ["true", true]}}}
            - additionalEnv: {$some: {name: ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES, value: "true"}}
    cases:
      fires: [{object: {}}]
      passes:
        - {object: {}, values: &in-place-values {config: {data: {ENABLE_INSTANCE_MANAGER_INPLACE_UPDATES: "true"}}}}
        - object: {metadata: {annotations: {cnpg.io/hibernation: "on"}}}
  - tell: CloudNativePG 1.24 changes the pods' anti-affinity, so each Cluster restarts even with in-place updates.
    source: &notes-1-24 https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/release_notes/old/v1.24.md
    when: {installed: "<0.22", target: ">=0.22", objects: *running, values: *in-place}
    cases:
      fires: [{object: {}, values: *in-place-values, installed: 0.21.6, target: 0.22.0}]
      passes: [{object: {}, values: *in-place-values, installed: 0.22.0, target: 0.22.1}]
  - tell: CloudNativePG 1.26 changes the pods' startup probe, so each Cluster restarts even with in-place updates.
    source: https://github.com/cloudnative-pg/cloudnative-pg/blob/v1.26.1/docs/src/installation_upgrade.md
    when: {installed: "<0.24", target: ">=0.24", objects: *running, values: *in-place}
    cases:
      fires: [{object: {}, values: *in-place-values, installed: 0.23.2, target: 0.24.0}]
      passes: [{object: {}, values: *in-place-values, installed: 0.24.0, target: 0.25.0}]
  - tell: The new operator rolls out the PgBouncer pods of each Pooler, so their clients must reconnect.
    source: *notes-1-24
    when:
      objects: {api_version: postgresql.cnpg.io/v1, kind: Pooler}
    cases:
      fires: [{object: {}}]
      passes: [{}]

versions:
  - {version: 0.21.0, kubernetes: ">=1.27,<=1.29"} # operator 1.23

  - version: 0.22.0 # operator 1.24
    kubernetes: ">=1.28,<=1.31"
    source: *notes-1-24
    before:
      - tell: CloudNativePG 1.24 deprecates the pod label role, by which these Services select instances.
        why: Select by cnpg.io/instanceRole.
        when:
          objects:
            api_version: v1
            kind: Service
            where:
              metadata: {ownerReferences: null} # the operator updates its own
              spec: {selector: {cnpg.io/cluster: {$not: null}, role: {$not: null}}}
        cases:
          fires: [{object: {spec: {selector: {cnpg.io/cluster: a, role: primary}}}}]
          passes: [{object: {spec: {selector: {cnpg.io/cluster: a, cnpg.io/instanceRole: primary}}}}]

  - version: 0.23.0 # operator 1.25
    kubernetes: ">=1.29,<=1.32"
    source: https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/release_notes/old/v1.25.md
    before:
      - tell: CloudNativePG 1.25 does not support PostgreSQL 12 or older.
        why: Move these Clusters to PostgreSQL 13 or later.
        when:
          objects:
            <<: &clusters {api_version: postgresql.cnpg.io/v1, kind: Cluster}
            where:
              spec: {$or: [{imageName: {$regex: ':1[0-2]([.@-]|$)'}}, {imageCatalogRef: {major: {$or: [10, 11, 12]}}}]}
        cases:
          fires: [{object: {spec: {imageName: "ghcr.io/cloudnative-pg/postgresql:12.20"}}}]
          passes: [{object: {spec: {imageName: "ghcr.io/cloudnative-pg/postgresql:16.12"}}}]

  - version: 0.24.0 # operator 1.26
    kubernetes: ">=1.30,<=1.33"
    source: https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/release_notes/old/v1.26.md
    before:
      - tell: >-
          CloudNativePG 1.26 needs Barman 3.5 or later in the PostgreSQL image. These Clusters use Barman, and a
          PostgreSQL version from before April 2023.
        why: Update their image first, or backups and WAL archiving may fail.
        when:
          objects:
            <<: *clusters
            where:
              spec:
                backup: {barmanObjectStore: {$not: null}}
                imageName: {$regex: ':(15\.[0-2]|14\.[0-7]|13\.(\d|10)|12\.(\d|1[0-4])|11\.1?\d)(\D|$)'}
        cases:
          fires: [{object: {spec: {imageName: "postgresql:15.1", backup: &barman {barmanObjectStore: {}}}}}]
          passes:
            - object: {spec: {imageName: "postgresql:15.10", backup: *barman}}
            - object: {spec: {imageName: "postgresql:15.1"}}
      - tell: CloudNativePG 1.26 deprecates its built-in Barman Cloud support. Upstream plans to remove it in 1.31.
        why: Move these Clusters to the Barman Cloud plugin.
        when:
          objects:
            <<: *clusters
            where:
              spec:
                $or:
                  - backup: {barmanObjectStore: {$not: null}}
                  - externalClusters: {$some: {barmanObjectStore: {$not: null}}}
        cases:
          fires: [{object: {spec: {backup: *barman}}}]
          passes: [{object: {spec: {plugins: [{name: barman-cloud.cloudnative-pg.io}]}}}]
      - tell: >-
          For a Cluster that a plugin backs up, the status fields and cnpg_collector metrics for the last backup and the
          first recoverability point are not updated.
        why: Alert on the plugin's own metrics.
        when:
          objects: {<<: *clusters, each: spec.plugins, where: {isWALArchiver: true}}
        cases:
          fires: [{object: {spec: {plugins: [{name: barman-cloud.cloudnative-pg.io, isWALArchiver: true}]}}}]
          passes: [{object: {spec: {backup: *barman}}}]
      - tell: These volumes belong to a Cluster that `kubectl cnpg hibernate on` deleted. The 1.26 plugin cannot wake it.
        why: Run `kubectl cnpg hibernate off` with the previous plugin first.
        when:
          objects:
            api_version: v1
            kind: PersistentVolumeClaim
            labels: cnpg.io/cluster
            where: {metadata: {annotations: {cnpg.io/hibernateClusterManifest: {$not: null}}, ownerReferences: null}}
        cases:
          fires:
            - object: {metadata: {labels: {cnpg.io/cluster: a}, annotations: {cnpg.io/hibernateClusterManifest: "{}"}}}
          passes: [{object: {metadata: {labels: {cnpg.io/cluster: a}}}}]
      - tell: CloudNativePG 1.26 ignores ENABLE_AZURE_PVC_UPDATES.
        why: Remove it. Resizing an Azure disk needs the CSI driver 1.11 or later.
        when:
          values: {$regex: ENABLE_AZURE_PVC_UPDATES}
        cases:
          fires: [{values: {config: {data: {ENABLE_AZURE_PVC_UPDATES: "true"}}}}]
          passes: [{}]
      - tell: These Clusters set shared_buffers without a unit. CloudNativePG 1.26 warns, and a later version will refuse it.
        why: Add a unit that keeps the size. PostgreSQL reads a bare number as blocks of 8 kB.
        when:
          objects: {<<: *clusters, where: {spec: {postgresql: {parameters: {shared_buffers: {$regex: '^\d+$'}}}}}}
        cases:
          fires: [{object: {spec: {postgresql: {parameters: {shared_buffers: "16384"}}}}}]
          passes: [{object: {spec: {postgresql: {parameters: {shared_buffers: 128MB}}}}}, {object: {}}]

  - version: 0.25.0 # operator 1.26.1

  - version: 0.26.0 # operator 1.27
    kubernetes: ">=1.31,<=1.33"
    source: https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/release_notes/old/v1.27.md
    before:
      - tell: >-
          From CloudNativePG 1.27, a primary that reaches neither the API server nor its replicas fails its liveness
          probe, and is shut down within livenessProbeTimeout (30 seconds by default).
        why: To opt out, set spec.probes.liveness.isolationCheck.enabled to false after the upgrade.
        when:
          objects:
            <<: *clusters
            where:
              metadata: {annotations: {alpha.cnpg.io/livenessPinger: null}}
              spec: {instances: {$not: 1}, probes: {liveness: {isolationCheck: null}}}
        cases:
          fires: [{object: {spec: {instances: 3}}}]
          passes: [{object: {spec: {instances: 1}}}]

  - version: 0.26.1 # operator 1.27.1
    source: https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/release_notes/old/v1.27.md
    before:
      - tell: CloudNativePG 1.27.1 deprecates spec.monitoring.enablePodMonitor.
        why: Create the PodMonitors of these objects yourself, before a later version removes the field.
        when:
          objects: {<<: *clusters, kind: [Cluster, Pooler], where: {spec: {monitoring: {enablePodMonitor: true}}}}
        cases:
          fires: [{object: {spec: {monitoring: {enablePodMonitor: true}}}}]
          passes: [{object: {spec: {monitoring: {enablePodMonitor: false}}}}]
      - tell: >-
          CloudNativePG 1.27.1 hashes the configuration in another way, which can stall the rollout of a Cluster with
          synchronous replication.
        why: The chart 0.28.0 has the fix.
        source: https://github.com/cloudnative-pg/cloudnative-pg/pull/10342
        when:
          target: "<0.28"
          objects:
            <<: *clusters
            where: {spec: {$or: [{postgresql: {synchronous: {$not: null}}}, {maxSyncReplicas: {$not: {$or: [null, 0]}}}]}}
        cases:
          fires: [{object: {spec: {postgresql: {synchronous: {method: any, number: 1}}}}, target: 0.27.1}]
          passes: [{object: {spec: {maxSyncReplicas: 0}}, target: 0.27.1}]

  - version: 0.27.0 # operator 1.28
    kubernetes: ">=1.32,<=1.35"
    source: https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/release_notes/old/v1.28.md
    before:
      - require: {absent: {api_version: postgresql.cnpg.io/v1, kind: Pooler}}
        why: >-
          After an upgrade to CloudNativePG 1.28.0, an existing Pooler uses the wrong certificate, and clients cannot
          connect. Upgrade to the chart 0.27.1 or later instead.
        when: {target: "==0.27.0"}
        cases:
          fires: [{object: {}, target: 0.27.0}]
          passes: [{object: {}, target: 0.27.1}, {target: 0.27.0}]
      - tell: CloudNativePG 1.28 does not support PostgreSQL 13.
        why: Move these Clusters to PostgreSQL 14 or later.
        when:
          objects:
            <<: *clusters
            where: {spec: {$or: [{imageName: {$regex: ':13([.@-]|$)'}}, {imageCatalogRef: {major: 13}}]}}
        cases:
          fires: [{object: {spec: {imageCatalogRef: {major: 13}}}}]
          passes: [{object: {spec: {imageName: "postgresql:14.13"}}}]
      - tell: From CloudNativePG 1.28, a replica drops its connection to the primary after 5 seconds without an answer.
        why: To keep the system's TCP timeout, set config.data.STANDBY_TCP_USER_TIMEOUT to "0".
        when:
          objects: {<<: *clusters, where: {spec: {instances: {$not: 1}}}}
          values: {$not: {$regex: STANDBY_TCP_USER_TIMEOUT}}
        cases:
          fires: [{object: {spec: {instances: 3}}}]
          passes: [{object: {spec: {instances: 3}}, values: {config: {data: {STANDBY_TCP_USER_TIMEOUT: "0"}}}}]
      - tell: CloudNativePG 1.28 has a field for what the annotation alpha.cnpg.io/failoverQuorum sets.
        why: After the upgrade, set spec.postgresql.synchronous.failoverQuorum and remove the annotation, which overrides it.
        when:
          objects: {<<: *clusters, where: {metadata: {annotations: {alpha.cnpg.io/failoverQuorum: {$not: null}}}}}
        cases:
          fires: [{object: {metadata: {annotations: {alpha.cnpg.io/failoverQuorum: "true"}}}}]
          passes: [{object: {}}]

  - version: 0.28.0 # operator 1.29
    kubernetes: ">=1.33,<=1.35"

  - version: 0.28.1 # operator 1.29.1
    source: https://github.com/cloudnative-pg/cloudnative-pg/blob/main/docs/src/release_notes/v1.29.md
    before:
      - tell: From CloudNativePG 1.29.1, monitoring queries run as cnpg_metrics_exporter, which has only pg_monitor.
        why: If a custom query of these Clusters reads your own tables or databases, grant that role access.
        when:
          objects: &with-custom-queries
            <<: *clusters
            where:
              spec:
                monitoring:
                  $or:
                    - customQueriesConfigMap: {$some: {name: {$not: cnpg-default-monitoring}}}
                    - customQueriesSecret: {$some: {name: {$not: cnpg-default-monitoring}}}
        cases: &custom-query-cases
          fires: [{object: {spec: {monitoring: {customQueriesConfigMap: [{name: ours}]}}}}]
          passes: [{object: {spec: {monitoring: {customQueriesConfigMap: [{name: cnpg-default-monitoring}]}}}}]
      - tell: These replica clusters have no metrics until their source has the role cnpg_metrics_exporter.
        why: Upgrade the operator of the source cluster first.
        when:
          objects: {<<: *clusters, where: {spec: {replica: {source: {$not: null}, enabled: {$not: false}}}}}
        cases:
          fires: [{object: {spec: {replica: {enabled: true, source: a}}}}]
          passes: [{object: {spec: {replica: {enabled: false, source: a}}}}, {object: {spec: {}}}]

  - version: 0.29.0 # operator 1.30
    kubernetes: ">=1.34,<=1.36"
    source: *guide
    before:
      - tell: CloudNativePG 1.30 hashes role passwords with SCRAM-SHA-256, whatever password_encryption says.
        why: If clients of these Clusters need md5, annotate each password Secret with cnpg.io/passwordPassthrough=enabled.
        when:
          objects:
            <<: *clusters
            where: {spec: {postgresql: {parameters: {password_encryption: {$not: {$or: [null, scram-sha-256]}}}}}}
        cases:
          fires: [{object: {spec: {postgresql: {parameters: {password_encryption: md5}}}}}]
          passes: [{object: {spec: {postgresql: {parameters: {password_encryption: scram-sha-256}}}}}, {object: {}}]
      - tell: CloudNativePG 1.30 runs monitoring queries with the search_path pg_catalog, public, pg_temp.
        why: In the custom queries of these Clusters, name the schema of each object that is in another one.
        when: {objects: *with-custom-queries}
        cases: *custom-query-cases
      - tell: From CloudNativePG 1.30, a primary needs a Lease to be promoted, and this release does not create its own RBAC.
        why: First let the operator create, get, list, update and watch leases in coordination.k8s.io.
        when:
          values: {rbac: {create: false}}
        cases:
          fires: [{values: {rbac: {create: false}}}]
          passes: [{}]
      - require:
          absent:
            api_version: v1
            kind: Pod
            labels: cnpg.io/podRole=instance
            each: spec.containers
            where: {name: postgres, command: {$not: {$some: --status-port-tls}}}
        why: >-
          These pods serve their status port without TLS, as pods from before CloudNativePG 1.24 do, and would reject
          the 1.30 operator. Restart their Clusters first.
        when: {installed: ">=0.22"} # from an older version, they restart anyway
        cases:
          fires:
            - object:
                metadata: &instance {labels: {cnpg.io/podRole: instance}}
                spec: {containers: [{name: postgres, command: [/controller/manager, instance, run]}]}
          passes:
            - object:
                metadata: *instance
                spec: {containers: [{name: postgres, command: [/controller/manager, instance, run, --status-port-tls]}]}
