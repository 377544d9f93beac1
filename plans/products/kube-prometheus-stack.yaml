# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: kube-prometheus-stack
chart: oci://ghcr.io/prometheus-community/charts/kube-prometheus-stack
repository: https://prometheus-community.github.io/helm-charts
homes: [github.com/prometheus-operator/kube-prometheus, github.com/prometheus-community]
reviewed_from: 61.0.0
reviewed_to: 88.5.3
# Upstream's notes forbid neither a rollback nor skipping a version.

restarts:
  - tell: The new operator updates the config-reloader sidecar, so it rolls out the pods of each of these.
    why: With one replica, scraping or alerting pauses meanwhile. Without a volume, the pod's data is lost.
    source: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/values.yaml
    when:
      objects:
        - api_version: monitoring.coreos.com/v1
          kind: [Prometheus, Alertmanager, ThanosRuler]
          where: &reconciled {spec: {paused: {$not: true}}}
        - {api_version: monitoring.coreos.com/v1alpha1, kind: PrometheusAgent, where: *reconciled}
      values: {prometheusOperator: {enabled: {$not: false}}}
    cases:
      fires: [{object: {}}]
      passes: [{object: {spec: {paused: true}}}, {object: {}, values: {prometheusOperator: {enabled: false}}}]

# A major version that only brings new CRDs needs no entry.
versions:
  - version: 63.0.0
    source: &guide https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md
    before:
      - require: {values: {$not: {$regex: 'SelectorNilUsesHelmValues": ?false'}}}
        why: >-
          The chart 63 replaces the values *SelectorNilUsesHelmValues, so Prometheus would select fewer monitors and
          rules. 64 reverts that: upgrade to 64 or later instead.
        when: {target: "<64"}
        cases:
          fires: [{target: 63.1.0, values: &selects-all {prometheus: {prometheusSpec: {ruleSelectorNilUsesHelmValues: false}}}}]
          passes: [{target: 64.0.0, values: *selects-all}, {target: 63.1.0}]

  - version: 64.0.0
    source: *guide
    before:
      - tell: The chart 64 reverts the selectors of 63, where a null matchLabels selects everything.
        why: If you converted your values for 63, set *SelectorNilUsesHelmValues to false again.
        when: {installed: ">=63"}
        cases:
          fires: [{installed: 63.1.0}]
          passes: [{installed: 62.7.0}]

  - version: 67.0.0
    source: https://github.com/prometheus/prometheus/blob/main/docs/migration.md
    before:
      - tell: >-
          The chart 67 runs Prometheus 3, which fails a scrape that has no valid Content-Type, and turns HTTP/2 off for
          remote write.
        why: Read the migration guide. For such a target, set fallbackScrapeProtocol in its monitor.
        when:
          values: &bundled-prometheus
            prometheus: {enabled: {$not: false}, prometheusSpec: {image: {tag: null}}}
        cases:
          fires: [{}]
          passes: [{values: &pinned {prometheus: {prometheusSpec: {image: {tag: v2.55.1}}}}}]
      - tell: >-
          Prometheus 3 has another log format, accepts UTF-8 in the names of metrics and labels, lets a dot in a regular
          expression match a newline, and adds no default port to a target's address.
        why: Check your log parsers, and the queries and relabelings that depend on one of these.
        when: {values: *bundled-prometheus}
        cases:
          fires: [{}]
          passes: [{values: *pinned}]
      - tell: Prometheus 3 expands environment variables in external labels, and one of yours has a dollar sign.
        why: An unset variable becomes empty. To keep the sign, double it.
        when:
          values:
            prometheus:
              enabled: {$not: false}
              prometheusSpec:
                externalLabels: {$some: {$regex: '\$[\w{$]'}}
                enableFeatures: {$not: {$some: expand-external-labels}}
                image: {tag: null}
        cases:
          fires: [{values: {prometheus: {prometheusSpec: {externalLabels: {team: a$b}}}}}]
          passes: [{}, {values: {prometheus: {prometheusSpec: {externalLabels: {pod: $(POD_NAME)}}}}}]
      - tell: Only Prometheus 2.55 or later reads the data that Prometheus 3 writes, and this release runs an older one.
        why: So that a rollback keeps the data, upgrade to the chart 66 first.
        when: {installed: "<65.5", values: *bundled-prometheus}
        cases:
          fires: [{installed: 65.4.0}]
          passes: [{installed: 65.5.0}]
      - tell: Prometheus 3 stores le="1" as le="1.0", and quantile likewise, so these PrometheusRules match nothing.
        why: Write the value with a decimal point. Check your dashboards too.
        when:
          objects:
            <<: &own-rules
              api_version: monitoring.coreos.com/v1
              kind: PrometheusRule
              labels: app.kubernetes.io/instance!=${release} # the chart updates its own
              each: spec.groups
            where: {rules: {$some: {expr: &whole-number {$regex: '\b(le|quantile) ?= ?\\?"\d+\\?"'}}}}
          values: *bundled-prometheus
        cases:
          fires: [{object: &by-bucket {spec: {groups: [{rules: [{expr: 'latency_bucket{le="1"}'}]}]}}}]
          passes:
            - object: {spec: {groups: [{rules: [{expr: 'latency_bucket{le="0.5"}'}]}]}}
            - object: {<<: *by-bucket, metadata: {labels: {app.kubernetes.io/instance: release}}}
            - {object: *by-bucket, values: *pinned}
      - tell: Prometheus 3 stores le="1" as le="1.0", so a rule in your values that names a whole number matches nothing.
        why: Write the value with a decimal point.
        when:
          values:
            <<: *bundled-prometheus
            $or: [{additionalPrometheusRulesMap: *whole-number}, {additionalPrometheusRules: *whole-number}]
        cases:
          fires: [{values: {additionalPrometheusRulesMap: {a: {groups: [{rules: [{expr: 'a_bucket{le="1"}'}]}]}}}}]
          passes: [{}]
      - require: {absent: {<<: *own-rules, where: {rules: {$some: {expr: &holt-winters {$regex: '\bholt_winters ?\('}}}}}}
        why: >-
          Prometheus 3 has no function holt_winters. Remove these rules for the upgrade. Afterwards use
          double_exponential_smoothing, with the feature promql-experimental-functions.
        when: {values: *bundled-prometheus}
        cases:
          fires: [{object: &smoothed {spec: {groups: [{rules: [{expr: "holt_winters(up[1h], 0.5, 0.5)"}]}]}}}]
          passes: [{object: *by-bucket}, {object: *smoothed, values: *pinned}]
      - require:
          values: {$not: {$or: [{additionalPrometheusRulesMap: *holt-winters}, {additionalPrometheusRules: *holt-winters}]}}
        why: >-
          Prometheus 3 has no function holt_winters, which a rule in your values calls. Use double_exponential_smoothing,
          with the feature promql-experimental-functions.
        when: {values: *bundled-prometheus}
        cases:
          fires: [{values: {additionalPrometheusRulesMap: {a: {groups: [{rules: [{expr: "holt_winters(up[1h], 0.5, 0.5)"}]}]}}}}]
          passes: [{}]
      - tell: In Prometheus 3, a subquery such as [1m:1m] returns one point, so rate or increase over it returns nothing.
        why: Widen the range in these PrometheusRules, as in [2m:1m].
        when:
          objects: {<<: *own-rules, where: {rules: {$some: {expr: {$regex: '\[(\d+[smhd]):\1\]'}}}}}
          values: *bundled-prometheus
        cases:
          fires: [{object: {spec: {groups: [{rules: [{expr: "rate(a[1m:1m])"}]}]}}}]
          passes: [{object: {spec: {groups: [{rules: [{expr: "rate(a[11m:1m])"}]}]}}}]
      - tell: Prometheus 3 cannot send alerts through Alertmanager's v1 API, which your values ask for.
        why: Use v2, which needs Alertmanager 0.16 or later.
        when:
          values:
            <<: *bundled-prometheus
            $or:
              - alertmanager: {apiVersion: v1}
              - prometheus: {prometheusSpec: {alertingEndpoints: {$some: {apiVersion: v1}}}}
              - prometheus: {prometheusSpec: {additionalAlertManagerConfigs: {$some: {api_version: v1}}}}
        cases:
          fires: [{values: {prometheus: {prometheusSpec: {alertingEndpoints: [{name: a, apiVersion: v1}]}}}}]
          passes: [{}, {values: {alertmanager: {apiVersion: v2}}}]
      - tell: Prometheus 3 ignores the feature remote-write-receiver, so it stops accepting remote writes.
        why: Set prometheus.prometheusSpec.enableRemoteWriteReceiver=true.
        when:
          values:
            prometheus:
              prometheusSpec:
                enableFeatures: {$some: remote-write-receiver}
                enableRemoteWriteReceiver: {$not: true}
                image: {tag: null}
        cases:
          fires: [{values: {prometheus: {prometheusSpec: {enableFeatures: [remote-write-receiver]}}}}]
          passes: [{values: {prometheus: {prometheusSpec: {enableRemoteWriteReceiver: true}}}}]
      - require:
          values:
            $not: {prometheus: {prometheusSpec: {additionalScrapeConfigs: {$regex: '\bscrape_classic_histograms'}}}}
        why: Prometheus 3 calls the scrape option scrape_classic_histograms always_scrape_classic_histograms. Rename it.
        when: {values: *bundled-prometheus}
        cases:
          fires: [{values: {prometheus: {prometheusSpec: {additionalScrapeConfigs: [{scrape_classic_histograms: true}]}}}}]
          passes:
            - values: {prometheus: {prometheusSpec: {additionalScrapeConfigs: [{always_scrape_classic_histograms: true}]}}}

  - version: 67.3.0
    source: &changelog https://github.com/prometheus-operator/prometheus-operator/blob/main/CHANGELOG.md
    before:
      - tell: The operator 0.79.1 renames scrapeFallbackProtocol, which these set, to fallbackScrapeProtocol.
        why: Use the new name in their manifests, and apply those right after the upgrade.
        when:
          installed: ">=66.7"
          objects:
            - api_version: monitoring.coreos.com/v1
              kind: [ServiceMonitor, PodMonitor, Probe, Prometheus]
              has: spec.scrapeFallbackProtocol
            - api_version: monitoring.coreos.com/v1alpha1
              kind: [ScrapeConfig, PrometheusAgent]
              has: spec.scrapeFallbackProtocol
        cases:
          fires: [{object: {spec: {scrapeFallbackProtocol: PrometheusText0.0.4}}, installed: 67.2.0}]
          passes: [{object: {spec: {}}, installed: 67.2.0}]

  - version: 68.0.0
    source: *guide
    before:
      - tell: >-
          The chart 68 drops some histogram buckets of the API server and the kubelet, container_memory_failures_total
          for the scope hierarchy, and container_network_* for CNI interfaces. These PrometheusRules use those metrics.
        why: Check them and your dashboards. To keep a metric, override the monitor's metricRelabelings.
        when:
          objects:
            <<: *own-rules
            where:
              rules:
                $some:
                  expr:
                    $regex: '(apiserver_request_sl[io]_duration|etcd_request_duration|csi_operations|storage_operation_duration)_seconds_bucket|container_memory_failures_total|container_network_'
        cases:
          fires: [{object: {spec: {groups: [{rules: [{expr: etcd_request_duration_seconds_bucket}]}]}}}]
          passes: [{object: *by-bucket}]

  - version: 70.0.0
    source: *changelog
    before:
      - patch:
          <<: &openstack {api_version: monitoring.coreos.com/v1alpha1, kind: ScrapeConfig, each: spec.openstackSDConfigs}
          where: {role: instance}
          set: {role: Instance}
        why: &capitalized the operator 0.81 takes an OpenStack role only with a capital letter. Change your manifests too
        cases:
          fires: [{object: {spec: {openstackSDConfigs: [{role: instance}]}}}]
          passes: [{object: {spec: {openstackSDConfigs: [{role: Instance}]}}}]
      - patch: {<<: *openstack, where: {role: hypervisor}, set: {role: Hypervisor}}
        why: *capitalized
        cases:
          fires: [{object: {spec: {openstackSDConfigs: [{role: hypervisor}]}}}]
          passes: [{object: {spec: {openstackSDConfigs: [{role: Hypervisor}]}}}]

  - version: 72.0.0
    source: *guide
    before:
      - tell: From the chart 72, the admission webhook has a PodDisruptionBudget only if you enable it.
        why: Set prometheusOperator.admissionWebhooks.deployment.podDisruptionBudget.enabled=true.
        when:
          values:
            prometheusOperator:
              admissionWebhooks: {deployment: {podDisruptionBudget: {enabled: null, $some: {$not: null}}}}
        cases:
          fires: [{values: {prometheusOperator: {admissionWebhooks: {deployment: {podDisruptionBudget: {minAvailable: 1}}}}}}]
          passes:
            - {}
            - values: {prometheusOperator: {admissionWebhooks: {deployment: {podDisruptionBudget: {enabled: true}}}}}

  - {version: 73.0.0, kubernetes: ">=1.25"}

  - version: 78.0.0
    source: *changelog
    before:
      - tell: >-
          These use remote write 2.0. With Prometheus 3.4 or later, the operator 0.86 stops turning on the feature
          metadata-wal-records for them.
        why: If the receiver needs the metadata of metrics, add the feature to enableFeatures.
        when:
          objects:
            - api_version: monitoring.coreos.com/v1
              kind: Prometheus
              where: &writes-v2
                spec: {remoteWrite: {$some: {messageVersion: V2.0}}, enableFeatures: {$not: {$some: metadata-wal-records}}}
            - {api_version: monitoring.coreos.com/v1alpha1, kind: PrometheusAgent, where: *writes-v2}
        cases:
          fires: [{object: {spec: {remoteWrite: [{messageVersion: V2.0}]}}}]
          passes:
            - object: {spec: {remoteWrite: [{url: "https://a.example.com"}]}}
            - object: {spec: {remoteWrite: [{messageVersion: V2.0}], enableFeatures: [metadata-wal-records]}}

  - version: 79.0.0
    source: *guide
    before:
      - tell: >-
          From the chart 79, Grafana's admin password has no default. Helm keeps the password that is in the Secret, which
          may be the well-known prom-operator.
        why: >-
          Set grafana.adminPassword or grafana.admin.existingSecret. Without either, a tool that renders with
          `helm template` generates another password each time.
        when:
          values: {grafana: {enabled: {$not: false}, adminPassword: null, admin: {existingSecret: {$or: [null, ""]}}}}
        cases:
          fires: [{}]
          passes: [{values: {grafana: {admin: {existingSecret: grafana}}}}, {values: {grafana: {enabled: false}}}]

  - version: 80.13.0
    source: https://github.com/prometheus/prometheus/blob/main/docs/migration.md
    before:
      - tell: Prometheus 3.9 ignores the feature native-histograms, so it stops scraping native histograms.
        why: Upgrade to the chart 81.2.5 or later, and set prometheus.prometheusSpec.scrapeNativeHistograms=true.
        when:
          values:
            prometheus:
              prometheusSpec:
                enableFeatures: {$some: native-histograms}
                scrapeNativeHistograms: {$not: true}
                image: {tag: null}
        cases:
          fires: [{values: {prometheus: {prometheusSpec: {enableFeatures: [native-histograms]}}}}]
          passes:
            - {}
            - values: {prometheus: {prometheusSpec: {enableFeatures: [native-histograms], scrapeNativeHistograms: true}}}

  - version: 81.0.0
    source: *changelog
    before:
      - tell: The operator 0.88 finds the StatefulSets of Alertmanagers and ThanosRulers by labels that 0.85 adds.
        why: Upstream advises an upgrade to the chart 77, 78, 79 or 80 first.
        when: {installed: "<77"}
        cases:
          fires: [{installed: 76.4.0}]
          passes: [{installed: 77.0.0}]
      - tell: With Prometheus 3.8 or later, the operator 0.88.0 rejects these ScrapeConfigs for their EC2 or Lightsail discovery.
        why: Upgrade to the chart 81.2.5 or later instead.
        when:
          target: "<81.2.5"
          objects:
            api_version: monitoring.coreos.com/v1alpha1
            kind: ScrapeConfig
            where: {spec: {$or: [{ec2SDConfigs: {$not: null}}, {lightSailSDConfigs: {$not: null}}]}}
        cases:
          fires: [{object: &ec2 {spec: {ec2SDConfigs: [{region: eu-west-1}]}}, target: 81.0.0}]
          passes: [{object: *ec2, target: 81.2.5}]

  - version: 84.0.0
    source: *guide
    before:
      - tell: The chart 84 runs Grafana 13.
        why: Read what is new in Grafana 13, and back up Grafana's database if it is persistent.
        when:
          values: {grafana: {enabled: {$not: false}, image: {tag: null}}}
        cases:
          fires: [{}]
          passes: [{values: {grafana: {enabled: false}}}]

  - version: 85.0.0
    source: *guide
    before:
      - tell: From the chart 85, Prometheus and the node exporter use image tags that end in -distroless.
        why: Copy those tags to your registry first.
        when:
          values:
            $or:
              - global: {imageRegistry: {$regex: .}}
              - prometheus:
                  prometheusSpec:
                    image: &mirrored {tag: null, $or: [{registry: {$regex: .}}, {repository: {$regex: .}}]}
              - prometheus-node-exporter: {image: *mirrored}
        cases:
          fires: [{values: {global: {imageRegistry: registry.example.com}}}]
          passes: [{}]

  - version: 88.0.0
    source: *changelog
    before:
      - tell: >-
          With the operator 0.93, Prometheus 3.9 or later compacts its blocks although a Thanos sidecar (0.41 or later)
          uploads them.
        why: To keep compaction off, set disableCompaction to true.
        when:
          objects:
            api_version: monitoring.coreos.com/v1
            kind: Prometheus
            where:
              spec:
                disableCompaction: {$not: true}
                thanos: {$or: [{objectStorageConfig: {$not: null}}, {objectStorageConfigFile: {$not: null}}]}
        cases:
          fires: [{object: {spec: {thanos: &uploads {objectStorageConfig: {name: a, key: b}}}}}]
          passes: [{object: {spec: {thanos: *uploads, disableCompaction: true}}}, {object: {spec: {}}}]
