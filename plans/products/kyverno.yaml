# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: kyverno
title: Kyverno
repository: https://kyverno.github.io/kyverno
homes: [kyverno.io, github.com/kyverno]
reviewed_from: 3.2.0
reviewed_to: 3.9.0
# Upstream's notes do not forbid a rollback, and let minor versions be skipped.

versions:
  - version: 3.0.0 # Kyverno 1.10
    source: https://kyverno.io/docs/installation/upgrading/
    before:
      - require: {values: {upgrade: {fromV2: true}}}
        why: >-
          There is no direct upgrade from the chart 2. Follow "Migrating from v2 to v3" in the chart's README, and then
          set upgrade.fromV2=true.
        cases:
          fires: [{}]
          passes: [{values: {upgrade: {fromV2: true}}}]

  - {version: 3.2.0, kubernetes: ">=1.26,<=1.29"} # Kyverno 1.12

  - version: 3.3.0 # Kyverno 1.13
    kubernetes: ">=1.28,<=1.31"
    source: https://kyverno.io/docs/installation/upgrading/
    before:
      - tell: >-
          Kyverno 1.13 ignores PolicyExceptions unless they are enabled for a namespace, so it enforces the policies on
          what these exempt.
        why: Set features.policyExceptions.enabled=true, and features.policyExceptions.namespace to theirs or to "*".
        when:
          objects: {api_version: &v2 [kyverno.io/v2, kyverno.io/v2beta1], kind: PolicyException}
          values:
            features:
              policyExceptions:
                $or: [{enabled: null}, {enabled: true, namespace: {$or: [null, ""]}}]
        cases:
          fires: [{object: {}}, {object: {}, values: {features: {policyExceptions: {enabled: true}}}}]
          passes:
            - {}
            - {object: {}, values: {features: {policyExceptions: {enabled: true, namespace: "*"}}}}
            - {object: {}, values: {features: {policyExceptions: {enabled: false}}}}
      - tell: >-
          From Kyverno 1.13, the controllers may read only what the ClusterRole view allows, which excludes Secrets and
          most custom resources. These policies generate or mutate existing resources.
        why: >-
          If they read other kinds, add RBAC rules under rbac.clusterRole.extraResources of admissionController and
          backgroundController. Reports on custom resources need the same under reportsController.
        when:
          objects:
            <<: &policies {api_version: kyverno.io/v1, kind: [ClusterPolicy, Policy]}
            each: spec.rules
            where: {$or: [{generate: {$some: {$regex: '\w'}}}, {mutate: {targets: {$not: null}}}]}
          values:
            $not: {backgroundController: {rbac: {$some: {extraResources: {$some: {resources: {$some: "*"}}}}}}}
        cases:
          fires: [{object: &generates {spec: {rules: [{generate: {kind: Secret}}]}}}]
          passes:
            - object: &validates {spec: {rules: [{validate: {message: a}, generate: {clone: {}, cloneList: {}}}]}}
            - object: *generates
              values: {backgroundController: {rbac: {clusterRole: {extraResources: [{resources: ["*"]}]}}}}
      - tell: >-
          Kyverno 1.13 deprecates validationFailureAction, validationFailureActionOverrides, generateExisting and
          mutateExistingOnPolicyUpdate in a policy's spec. They still work.
        why: After the upgrade, set them in each rule, such as validate.failureAction.
        source: https://github.com/kyverno/website/blob/main/src/content/blog/announcing-kyverno-release-1.13/index.md
        when:
          objects:
            <<: *policies
            where:
              spec:
                $or:
                  - validationFailureAction: {$or: [Enforce, enforce]}
                  - validationFailureActionOverrides: {$not: null}
                  - generateExisting: true
                  - mutateExistingOnPolicyUpdate: true
        cases:
          fires: [{object: {spec: {validationFailureAction: Enforce}}}]
          passes: [{object: {spec: {validationFailureAction: Audit}}}]

  - version: 3.3.3
    source: https://github.com/kyverno/kyverno/blob/kyverno-chart-3.3.3/charts/kyverno/Chart.yaml
    before:
      - require: {values: {$not: {config: {webhooks: {$regex: '^\[\{'}}}}}
        why: >-
          From the chart 3.3.3, config.webhooks is one mapping. With a list, the chart either fails to render or loses your
          selectors, so that the webhooks also cover kube-system and Kyverno's own namespace. Replace the list by its first
          item.
        cases:
          fires: [{values: {config: {webhooks: [&selects {namespaceSelector: {matchLabels: {a: b}}}]}}}]
          passes: [{}, {values: {config: {webhooks: *selects}}}, {values: {config: {webhooks: []}}}]

  - version: 3.4.0 # Kyverno 1.14
    kubernetes: ">=1.29,<=1.32"
    source: https://github.com/kyverno/kyverno/blob/v1.14.0/charts/kyverno/values.yaml
    before:
      - tell: The chart pulls Kyverno 1.14 from reg.kyverno.io, not from ghcr.io.
        why: If you mirror or allow registries by name, add it, or set global.image.registry.
        when:
          values: {global: {image: {registry: null}}, admissionController: {container: {image: {registry: null}}}}
        cases:
          fires: [{}]
          passes: [{values: {global: {image: {registry: ghcr.io}}}}]

  - version: 3.5.0 # Kyverno 1.15
    kubernetes: ">=1.30,<=1.33"
    source: https://github.com/kyverno/kyverno/blob/v1.15.0/charts/kyverno/Chart.yaml
    before:
      - tell: Kyverno 1.15 generates ValidatingAdmissionPolicies by default, so the API server enforces these policies.
        why: To opt out, set features.generateValidatingAdmissionPolicy.enabled=false.
        when:
          objects:
            - api_version: kyverno.io/v1
              kind: ClusterPolicy
              each: spec.rules
              where: {validate: {cel: {generate: true}}}
            - api_version: &cel [policies.kyverno.io/v1, policies.kyverno.io/v1beta1, policies.kyverno.io/v1alpha1]
              kind: ValidatingPolicy
              where: {spec: {autogen: {validatingAdmissionPolicy: {enabled: true}}}}
          values: {features: {generateValidatingAdmissionPolicy: {enabled: null}}}
        cases:
          fires: [{object: {spec: {rules: [{validate: {cel: {generate: true}}}]}}}]
          passes: [{object: *validates}]

  - {version: 3.6.0, kubernetes: ">=1.31,<=1.34"} # Kyverno 1.16

  # The next three items are security fixes of Kyverno 1.18 that 1.16.4 and 1.17.2 have too.
  - version: 3.6.4
    before:
      - &http-calls
        tell: Kyverno turns off HTTP calls in namespaced CEL policies, so these fail.
        why: Make them cluster-scoped, or start the controllers with --allowHTTPInNamespacedPolicies.
        source: &blog-1-18 https://github.com/kyverno/website/blob/main/src/content/blog/announcing-kyverno-release-1.18/index.md
        when: &when-http-calls
          target: "<3.7"
          objects:
            api_version: *cel
            kind:
              - NamespacedValidatingPolicy
              - NamespacedMutatingPolicy
              - NamespacedGeneratingPolicy
              - NamespacedDeletingPolicy
              - NamespacedImageValidatingPolicy
            where: &calls-http {spec: {$regex: '\bhttp\.(Get|Post|Client)\('}}
          values: {$not: {$regex: "allowHTTPInNamespacedPolicies|FLAG_ENABLE_HTTP_IN_NAMESPACED_POLICIES"}}
        cases:
          fires: [{object: &calls {spec: {variables: [{name: a, expression: 'http.Get("https://example.com")'}]}}}]
          passes: [{object: {spec: {validations: [{expression: "has(object.spec)"}]}}}]
      - &scoped-token
        tell: >-
          These policies call a service. Kyverno sends it a token for the audience kyverno-svc.kyverno.io, not the
          controller's own.
        why: If the service checks the token, let it accept that audience, or set apiCallToken.audience.
        source: *blog-1-18
        when: &when-scoped-token
          target: "<3.7"
          objects: {<<: *policies, where: {spec: {$regex: '"service": ?\{[^}]*"(url|headers)"'}}}
        cases:
          fires: [{object: {spec: {rules: [{context: [{apiCall: {service: {url: "https://a.example.com"}}}]}]}}}]
          passes: [{object: {spec: {rules: [{context: [{apiCall: {urlPath: /api/v1/pods}}]}]}}}]
      - &own-config-maps
        tell: Kyverno lets a namespaced Policy read ConfigMaps only in its own namespace.
        why: If one of these reads another namespace's, copy the ConfigMap or make it a ClusterPolicy.
        source: https://github.com/kyverno/kyverno/pull/15850
        when: &when-own-config-maps
          target: "<3.7"
          objects:
            <<: *policies
            kind: Policy
            each: spec.rules
            where: {context: {$some: {configMap: {$not: null}}}}
        cases:
          fires: [{object: {spec: {rules: [{context: [{configMap: {name: a, namespace: other}}]}]}}}]
          passes: [{object: *validates}]

  - version: 3.7.0 # Kyverno 1.17
    kubernetes: ">=1.32,<=1.35"
    source: https://github.com/kyverno/website/blob/main/src/content/blog/announcing-kyverno-release-1.17/index.md
    before:
      - tell: Kyverno 1.17 deprecates these kinds of policy. They still work, and upstream plans to remove them in 1.20.
        why: Migrate them to the CEL policies in policies.kyverno.io.
        when:
          objects: [*policies, {api_version: *v2, kind: [ClusterCleanupPolicy, CleanupPolicy]}]
        cases:
          fires: [{object: *validates}]
          passes: [{}]
    after:
      - tell: These were applied as v1alpha1 or v1beta1 of policies.kyverno.io, which Kyverno serves only for a transition.
        why: Change their manifests to v1.
        when:
          objects:
            <<: &cel-policies
              api_version: *cel
              kind: [ValidatingPolicy, MutatingPolicy, GeneratingPolicy, DeletingPolicy, ImageValidatingPolicy]
            where:
              metadata:
                annotations:
                  kubectl.kubernetes.io/last-applied-configuration: {$regex: '^\{"apiVersion": ?"policies.kyverno.io/v1(alpha|beta)1"'}
        cases:
          fires:
            - object:
                metadata:
                  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"policies.kyverno.io/v1beta1"}'}
          passes: [{object: {}}]

  - version: 3.7.2
    before:
      - {<<: *http-calls, when: {<<: [&in-3-7 {installed: "!=3.6.4", target: "<3.8"}, *when-http-calls]}}
      - {<<: *scoped-token, when: {<<: [*in-3-7, *when-scoped-token]}}
      - {<<: *own-config-maps, when: {<<: [*in-3-7, *when-own-config-maps]}}

  - version: 3.8.0 # Kyverno 1.18
    kubernetes: ">=1.33,<=1.35"
    before:
      - {<<: *http-calls, when: {<<: [&in-3-8 {installed: "!=3.6.4,<3.7.2", target: ">=3.8"}, *when-http-calls]}}
      - {<<: *scoped-token, when: {<<: [*in-3-8, *when-scoped-token]}}
      - {<<: *own-config-maps, when: {<<: [*in-3-8, *when-own-config-maps]}}
      - tell: >-
          Kyverno 1.18 blocks the HTTP calls of these CEL policies to loopback, metadata and private addresses, so also to
          most Services of the cluster.
        why: If one calls such a Service, upgrade to the chart 3.9 instead, or give the controllers your own --httpBlocklist.
        source: https://github.com/kyverno/kyverno/pull/15973
        when:
          target: "<3.9"
          <<: &when-blocked
            objects: {<<: *cel-policies, where: *calls-http}
            values: {$not: {$regex: "httpBlocklist|FLAG_HTTP_BLOCKLIST"}}
        cases:
          fires: [{object: *calls, target: 3.8.0}]
          passes:
            - {object: *calls, target: 3.9.0}
            - {object: *calls, values: {admissionController: {container: {extraArgs: {httpBlocklist: 127.0.0.0/8}}}}}
      - tell: From Kyverno 1.18, the HTTP calls of these CEL policies cannot reach loopback or metadata addresses.
        why: If one needs such an address, give the controllers your own --httpBlocklist.
        source: *blog-1-18
        when: {<<: *when-blocked, target: ">=3.9"}
        cases:
          fires: [{object: *calls, target: 3.9.0}]
          passes: [{object: *calls, target: 3.8.0}, {object: {spec: {}}}]

  - {version: 3.9.0} # Kyverno 1.19
