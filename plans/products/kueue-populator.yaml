# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: kueue-populator
chart: oci://registry.k8s.io/kueue/charts/kueue-populator
reviewed_from: 0.15.0
reviewed_to: 0.19.2

# 0.17.6, 0.18.2 and 0.19.0 each render objects that were hooks before.
versions:
  - version: 0.17.6
    before:
      - &config-map
        delete:
          api_version: v1
          kind: ConfigMap
          name: ${release}-kueue-resources
          where: &is-a-hook {metadata: {annotations: {helm.sh/hook: {$not: null}}}}
        why: a hook of the previous chart left it, and the new chart renders it as an object of the release
        source: https://github.com/kubernetes-sigs/kueue/blob/main/CHANGELOG/CHANGELOG-0.19.md
        when: {target: ">=0.17.6,<0.18"}
        cases:
          fires: [{object: {metadata: {annotations: {helm.sh/hook: "post-install,post-upgrade"}}}}]
          passes: [{object: {}}]
      - &account
        <<: *config-map
        delete: {api_version: v1, kind: ServiceAccount, name: "${release}-kueue-hook-sa", where: *is-a-hook}
      - &role
        <<: *config-map
        delete:
          api_version: rbac.authorization.k8s.io/v1
          kind: ClusterRole
          name: ${release}-kueue-hook-clusterrole
          where: *is-a-hook
      - &binding
        <<: *config-map
        delete:
          api_version: rbac.authorization.k8s.io/v1
          kind: ClusterRoleBinding
          name: ${release}-kueue-hook-crb
          where: *is-a-hook

  - version: 0.18.2
    before:
      - {<<: *config-map, when: &to-0-18 {target: "<0.19"}}
      - {<<: *account, when: *to-0-18}
      - {<<: *role, when: *to-0-18}
      - {<<: *binding, when: *to-0-18}

  - version: 0.19.0
    before:
      - {<<: *config-map, when: null}
      - {<<: *account, when: null}
      - {<<: *role, when: null}
      - {<<: *binding, when: null}
