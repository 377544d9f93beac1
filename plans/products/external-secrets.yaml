# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: external-secrets
title: External Secrets
repository: https://charts.external-secrets.io
homes: [github.com/external-secrets, external-secrets.io]
reviewed_from: 0.10.0
reviewed_to: 2.9.0
# Upstream's notes do not forbid a rollback.
route:
  through: minor
  required: false
  why: upstream advises one minor version at a time
  source: https://external-secrets.io/latest/introduction/stability-support/

versions:
  - {version: 0.10.0, kubernetes: ">=1.19,<=1.31"}

  - version: 0.11.0
    source: https://github.com/external-secrets/external-secrets/issues/4167
    before:
      - tell: >-
          From 0.11, the controller removes a key from a target Secret once the ExternalSecret stops producing it. With
          creationPolicy Owner, it also removes the keys that others added.
        why: Check that no workload reads such a key. The controller also caches these Secrets, so it may need more memory.
        when:
          objects:
            <<: &external-secrets
              api_version: &served [external-secrets.io/v1, external-secrets.io/v1beta1]
              kind: ExternalSecret
            where: {spec: {target: {creationPolicy: {$not: None}}}}
        cases:
          fires: [{object: {spec: {target: {creationPolicy: Owner}}}}]
          passes: [{object: {spec: {target: {creationPolicy: None}}}}]

  - version: 0.12.1 # 0.12.0 has no chart
    source: https://github.com/external-secrets/external-secrets/releases/tag/v0.12.1
    before:
      - tell: From 0.12, dataFrom.find with a path or tags calls BatchGetSecretValue in AWS Secrets Manager.
        why: If these ExternalSecrets read from there, allow secretsmanager:BatchGetSecretValue in the IAM policy first.
        when:
          objects:
            <<: *external-secrets
            each: spec.dataFrom
            where: {find: {$or: [{path: {$not: null}}, {tags: {$not: null}}]}}
          given:
            <<: &stores {api_version: *served, kind: [SecretStore, ClusterSecretStore]}
            where: {spec: {provider: {aws: {service: SecretsManager}}}}
        cases:
          fires:
            - object:
                - &finds {spec: {dataFrom: [{find: {path: shop/}}]}}
                - &aws {kind: SecretStore, spec: {provider: {aws: {service: SecretsManager}}}}
          passes: [{object: *finds}, {object: [{spec: {dataFrom: [{extract: {key: a}}]}}, *aws]}]
      - tell: From 0.12, GCP Secret Manager rejects the metadata of these PushSecrets.
        why: >-
          Right after the upgrade, move it under spec, beside apiVersion kubernetes.external-secrets.io/v1alpha1 and kind
          PushSecretMetadata.
        when:
          objects:
            api_version: external-secrets.io/v1alpha1
            kind: PushSecret
            each: spec.data
            where:
              metadata:
                $or: [{labels: {$not: null}}, {annotations: {$not: null}}, {topics: {$not: null}}, {mergePolicy: {$not: null}}]
          given: {<<: *stores, where: {spec: {provider: {gcpsm: {$not: null}}}}}
        cases:
          fires:
            - object:
                - spec: {data: [{metadata: {labels: {team: a}}}]}
                - &gcp {apiVersion: external-secrets.io/v1, kind: SecretStore, spec: {provider: {gcpsm: {}}}}
          passes: [{object: [{spec: {data: [{metadata: {kind: PushSecretMetadata, spec: {labels: {}}}}]}}, *gcp]}]
    after:
      - patch:
          api_version: generators.external-secrets.io/v1alpha1
          kind: ClusterGenerator
          rename: [{old: spec.generator.ecrRAuthorizationTokenSpec, new: spec.generator.ecrAuthorizationTokenSpec}]
        why: 0.12 spells the field ecrAuthorizationTokenSpec. Change your manifests too
        cases:
          fires: [{object: {spec: {generator: {ecrRAuthorizationTokenSpec: {region: eu-west-1}}}}}]
          passes: [{object: {spec: {generator: {passwordSpec: {length: 20}}}}}]

  - {version: 0.13.0}
  - {version: 0.14.0, kubernetes: "==1.32"}

  - version: 0.14.1
    source: https://github.com/external-secrets/external-secrets/pull/4359
    before:
      - require:
          absent:
            <<: *stores
            kind: SecretStore
            where: {spec: {provider: {kubernetes: {server: {caProvider: {namespace: {$not: null}}}}}}}
        why: From 0.14.1, a SecretStore for Kubernetes is invalid if its caProvider has a namespace. Remove that field.
        cases:
          fires: [{object: {spec: {provider: {kubernetes: {server: {caProvider: {name: ca, namespace: a}}}}}}}]
          passes: [{object: {spec: {provider: {kubernetes: {server: {caProvider: {name: ca}}}}}}}]

  - {version: 0.15.0}

  - version: 0.16.0
    source: https://github.com/external-secrets/external-secrets/releases/tag/v0.16.0
    before:
      - require:
          absent:
            api_version: *served
            kind: [ExternalSecret, ClusterExternalSecret]
            where:
              spec:
                $or:
                  - &engine-v1 {target: {template: {engineVersion: v1}}}
                  - externalSecretSpec: *engine-v1
        why: 0.16 has no template engine v1. Rewrite these templates for engineVersion v2.
        cases:
          fires: [{object: {spec: *engine-v1}}, {object: {kind: ClusterExternalSecret, spec: {externalSecretSpec: *engine-v1}}}]
          passes: [{object: {spec: {target: {template: {engineVersion: v2}}}}}]
      - tell: 0.16 does not serve these kinds as external-secrets.io/v1alpha1, the version in which they were last applied.
        why: Change their manifests to v1beta1 first, or the next apply fails.
        when:
          objects:
            api_version: *served
            kind: [ExternalSecret, SecretStore, ClusterSecretStore]
            each: metadata.managedFields
            where: {apiVersion: external-secrets.io/v1alpha1, fieldsV1: {"f:spec": {$not: null}}}
        cases:
          fires: [{object: {metadata: {managedFields: [{apiVersion: external-secrets.io/v1alpha1, fieldsV1: &spec {"f:spec": {}}}]}}}]
          passes: [{object: {metadata: {managedFields: [{apiVersion: external-secrets.io/v1beta1, fieldsV1: *spec}]}}}]

  - version: 0.16.2
    source: https://github.com/external-secrets/external-secrets/releases/tag/v0.16.2
    before:
      - tell: >-
          0.16.2 refreshes these ExternalSecrets once, although they are set not to refresh. Their generators then
          replace the values in the target Secrets.
        why: Save those Secrets first, and be ready to restore or rotate the values.
        when:
          objects:
            <<: *external-secrets
            where:
              spec:
                dataFrom: {$some: {sourceRef: {generatorRef: {$not: null}}}}
                $or: [{refreshInterval: {$regex: "^(0[hms]?)+$"}}, {refreshPolicy: {$or: [CreatedOnce, OnChange]}}]
        cases:
          fires: [{object: {spec: {refreshInterval: 0s, dataFrom: &generated [{sourceRef: {generatorRef: {name: a}}}]}}}]
          passes:
            - object: {spec: {refreshInterval: 1h0m0s, dataFrom: *generated}}
            - object: {spec: {refreshInterval: "0", dataFrom: [{extract: {key: a}}]}}

  - version: 0.17.0
    kubernetes: "==1.33"
    source: https://github.com/external-secrets/external-secrets/releases/tag/v0.17.0
    pass_through: {version: 0.16.0, why: "only 0.16 serves both v1beta1 and v1, so manifests must change to v1 there"}
    before:
      - &v1beta1
        tell: 0.17 does not serve external-secrets.io/v1beta1, the version in which these objects were applied.
        why: >-
          Change their manifests to v1 and apply them first. Otherwise the next apply fails, as does each upgrade of a
          Helm release that has one.
        when:
          target: ">=1.3"
          objects: &applied-as-v1beta1
            api_version: *served
            kind: [ExternalSecret, ClusterExternalSecret, SecretStore, ClusterSecretStore]
            where:
              metadata:
                ownerReferences: null
                $or:
                  - annotations:
                      kubectl.kubernetes.io/last-applied-configuration: {$regex: '"apiVersion": ?"external-secrets.io/v1beta1"'}
                  - annotations: {kubectl.kubernetes.io/last-applied-configuration: null}
                    managedFields: {$some: {apiVersion: external-secrets.io/v1beta1, fieldsV1: {"f:spec": {$not: null}}}}
          values: {crds: {unsafeServeV1Beta1: {$not: true}}}
        cases:
          fires:
            - object: &applied {metadata: {managedFields: [{apiVersion: external-secrets.io/v1beta1, fieldsV1: *spec}]}}
              target: 1.3.1
            - object:
                metadata:
                  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"apiVersion":"external-secrets.io/v1beta1"}'}
              target: 1.3.1
          passes:
            - object: &as-v1 {metadata: {managedFields: [{apiVersion: external-secrets.io/v1, fieldsV1: *spec}]}}
              target: 1.3.1
            - {object: *applied, values: &still-served {crds: {unsafeServeV1Beta1: true}}, target: 1.3.1}
      - <<: *v1beta1 # no chart before 1.3 reads crds.unsafeServeV1Beta1
        when: {target: "<1.3", objects: *applied-as-v1beta1}
        cases:
          fires: [{object: *applied, values: *still-served, target: 0.17.0}]
          passes: [{object: *as-v1, target: 0.17.0}, {object: *applied, target: 1.3.1}]

  - version: 0.18.0
    source: https://github.com/external-secrets/external-secrets/releases/tag/v0.18.0
    before:
      - tell: 0.18 moves the AWS providers to version 2 of the AWS SDK, which upstream calls potentially breaking.
        why: After the upgrade, check that these stores are ready.
        when:
          objects: {<<: *stores, where: {spec: {provider: {aws: {$not: null}}}}}
        cases:
          fires: [{object: *aws}]
          passes: [{object: *gcp}]
      - tell: From 0.18, dataFrom.extract reads an item of these 1Password SDK stores as 1Password Connect does.
        why: Check the keys of the ExternalSecrets that extract from them.
        when:
          objects: {<<: *stores, where: {spec: {provider: {onepasswordSDK: {$not: null}}}}}
        cases:
          fires: [{object: {spec: {provider: {onepasswordSDK: {vault: a}}}}}]
          passes: [{object: {spec: {provider: {onepassword: {}}}}}]

  - version: 0.19.0
    source: https://github.com/external-secrets/external-secrets/releases/tag/v0.19.0
    before:
      - tell: From 0.19, these CRDs are too large for client-side apply, with which they were last applied.
        why: Use kubectl apply --server-side, or ServerSideApply=true in Argo CD.
        when:
          objects:
            api_version: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            name: secretstores.external-secrets.io
            where: {metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: {$not: null}}}}
        cases:
          fires: [{object: {metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}}}]
          passes: [{object: {}}]
      - require:
          absent:
            api_version: generators.external-secrets.io/v1alpha1
            kind: [STSSessionToken, ClusterGenerator]
            where: {spec: {$or: [&jwt {auth: {jwt: {$not: null}}}, {generator: {stsSessionTokenSpec: *jwt}}]}}
        why: From 0.19, an STSSessionToken generator fails with auth.jwt. Use auth.secretRef.
        source: https://github.com/external-secrets/external-secrets/pull/5026
        cases:
          fires: [{object: {spec: {auth: {jwt: {serviceAccountRef: {name: a}}}}}}]
          passes: [{object: {spec: {auth: {secretRef: {}}}}}]

  - version: 0.20.1 # 0.20.0 has no chart
    kubernetes: "==1.34"
    source: https://github.com/external-secrets/external-secrets/pull/5311
    before:
      - tell: From 0.20, a BeyondTrust SecretStore reads its credentials only from its own namespace.
        why: If a secretRef of these names another namespace, copy the Secret or use a ClusterSecretStore.
        when:
          objects:
            <<: *stores
            kind: SecretStore
            where: {spec: {provider: {beyondtrust: {auth: {$some: {secretRef: {namespace: {$not: null}}}}}}}}
        cases:
          fires: [{object: {spec: {provider: {beyondtrust: {auth: {apiKey: {secretRef: {name: a, namespace: b}}}}}}}}]
          passes: [{object: {spec: {provider: {beyondtrust: {auth: {apiKey: {secretRef: {name: a}}}}}}}}]

  - {version: 1.0.0}

  - version: 1.1.0
    source: https://github.com/external-secrets/external-secrets/pull/5617
    before:
      - tell: From 1.1, the chart pulls its image from ghcr.io, not from oci.external-secrets.io.
        why: If you mirror or allow registries by name, add ghcr.io/external-secrets.
        when:
          installed: ">=0.10.4" # earlier charts pull from ghcr.io too
          values: {image: {repository: null}, global: {repository: {$or: [null, ""]}}}
        cases:
          fires: [{installed: 1.0.0}]
          passes:
            - {installed: 1.0.0, values: {image: &mirror {repository: registry.example.com/external-secrets}}}
            - {installed: 1.0.0, values: {global: *mirror}}
            - installed: 0.10.3

  - version: 1.2.0
    source: https://github.com/external-secrets/external-secrets/pull/5738
    before:
      - require:
          absent:
            <<: &templated {api_version: *served, kind: [ExternalSecret, ClusterExternalSecret]}
            where: {spec: {$regex: '\{\{[^}]*getSecretKey\b'}}
        why: 1.2 has no template function getSecretKey. Read the value through data or dataFrom.
        cases:
          fires: [{object: {spec: {target: {template: {data: {a: '{{ getSecretKey "s" "ns" "k" }}'}}}}}}]
          passes: [{object: &plain-template {spec: {target: {template: {data: {a: "{{ .a }}"}}}}}}]

  - {version: 1.3.1} # 1.3.0 has no chart

  - version: 2.0.0
    kubernetes: ">=1.34,<=1.35"
    source: https://github.com/external-secrets/external-secrets/releases/tag/v2.0.0
    before:
      - require:
          absent: {<<: *stores, where: {spec: {provider: {$or: [{alibaba: {$not: null}}, {device42: {$not: null}}]}}}}
        why: 2.0 has no provider for Alibaba or Device42. Move these stores to another provider.
        cases:
          fires: [{object: {spec: {provider: {alibaba: {regionID: a}}}}}]
          passes: [{object: *aws}]

  - {version: 2.1.0}
  - {version: 2.2.0}

  - version: 2.3.0
    source: https://github.com/external-secrets/external-secrets/pull/6164
    before:
      - require: {absent: {<<: *templated, where: {spec: {$regex: '\{\{[^}]*getHostByName\b'}}}}
        why: 2.3 has no template function getHostByName. Write the name or the address into the template.
        cases:
          fires: [{object: {spec: {target: {template: {data: {a: '{{ getHostByName "db" }}'}}}}}}]
          passes: [{object: *plain-template}]
      - tell: 2.3 deprecates the flags --experimental-enable-vault-token-cache and --experimental-vault-token-cache-size.
        why: Use the values vault.enableTokenCache and vault.tokenCacheSize.
        source: https://github.com/external-secrets/external-secrets/pull/5397
        when:
          values: {extraArgs: {$regex: "experimental-(enable-)?vault-token-cache"}}
        cases:
          fires: [{values: {extraArgs: {experimental-enable-vault-token-cache: true}}}]
          passes: [{}]

  - version: 2.4.0
    source: https://github.com/external-secrets/external-secrets/pull/6246
    before:
      - tell: From 2.4, a SecretStore fails if its caProvider names a namespace other than its own.
        why: Copy the CA into the store's namespace, or use a ClusterSecretStore.
        when:
          objects:
            <<: *stores
            kind: SecretStore
            where: {spec: {provider: {$regex: '"caProvider": ?\{[^}]*"namespace"'}}}
        cases:
          fires: [{object: {spec: {provider: {vault: {caProvider: {name: ca, namespace: other}}}}}}]
          passes: [{object: {spec: {provider: {vault: {caProvider: {name: ca}, namespace: team}}}}}]

  - version: 2.4.1
    source: https://github.com/external-secrets/external-secrets/pull/6280
    before:
      - require:
          absent:
            <<: *external-secrets
            where:
              spec:
                target:
                  template:
                    $or:
                      - type: bootstrap.kubernetes.io/token
                      - type: kubernetes.io/service-account-token
                        $or:
                          - metadata: {annotations: {kubernetes.io/service-account.name: {$not: null}}}
                          - templateFrom: {$some: {target: {$regex: "(?i)^annotations$"}}}
        why: >-
          From 2.4.1, the webhook rejects an ExternalSecret that creates a bootstrap token or a ServiceAccount token.
          Create these Secrets in another way.
        cases:
          fires: [{object: {spec: {target: {template: {type: bootstrap.kubernetes.io/token}}}}}]
          passes: [{object: {spec: {target: {template: {type: kubernetes.io/tls}}}}}]

  - version: 2.5.0
    source: https://github.com/external-secrets/external-secrets/pull/6343
    before:
      - require: {values: {$not: {scopedRBAC: true, scopedNamespace: {$or: [null, ""]}}}}
        why: >-
          From 2.5, scopedRBAC without scopedNamespace confines the controller to the release's namespace, so Secrets
          elsewhere are not synced. Set scopedRBAC=false, or set scopedNamespace.
        cases:
          fires: [{values: {scopedRBAC: true}}]
          passes: [{}, {values: {scopedRBAC: true, scopedNamespace: shop}}]

  - {version: 2.6.0}

  - version: 2.7.0
    kubernetes: "==1.35"
    source: https://github.com/external-secrets/external-secrets/pull/6485
    before:
      - tell: From 2.7, a PushSecret that pushes a whole Secret to Kubernetes replaces the remote Secret's keys.
        why: Check that the remote Secrets of these have no keys from elsewhere.
        when:
          objects:
            api_version: external-secrets.io/v1alpha1
            kind: PushSecret
            each: spec.data
            where: {match: {secretKey: null, remoteRef: {property: null}}}
          given: {<<: *stores, where: {spec: {provider: {kubernetes: {$not: null}}}}}
        cases:
          fires:
            - object:
                - &whole {spec: {data: [{match: {remoteRef: {remoteKey: a}}}]}}
                - {apiVersion: external-secrets.io/v1, kind: SecretStore, spec: {provider: {kubernetes: {}}}}
          passes: [{object: [*whole, *gcp]}]

  - {version: 2.8.0, kubernetes: ">=1.35,<=1.36"}

  - version: 2.9.0
    kubernetes: "==1.36"
    source: https://github.com/external-secrets/external-secrets/pull/6730
    before:
      - require:
          absent:
            <<: *templated
            where:
              spec:
                $or:
                  - &writes-a-path
                    target:
                      manifest: {$or: [null, {apiVersion: v1, kind: Secret}]}
                      template:
                        templateFrom: {$some: {target: {$regex: "(?i)^(?!(data|annotations|labels)$)."}}}
                  - externalSecretSpec: *writes-a-path
        why: From 2.9, a templateFrom that fills a Secret is rejected unless its target is Data, Annotations or Labels.
        cases:
          fires:
            - object: {spec: &by-path {target: {template: {templateFrom: [{target: metadata.labels}]}}}}
            - object: {kind: ClusterExternalSecret, spec: {externalSecretSpec: *by-path}}
          passes:
            - object: *plain-template
            - object: {spec: {target: {template: {templateFrom: [{target: Data}, {target: labels}, {literal: a}]}}}}
            - object:
                spec:
                  target:
                    manifest: {apiVersion: shop.example.com/v1, kind: Order}
                    template: {templateFrom: [{target: spec.config}]}
