# yaml-language-server: $schema=../plan.schema.json
format: 1
kind: product
name: cert-manager
chart: oci://quay.io/jetstack/charts/cert-manager
repository: https://charts.jetstack.io
homes: [cert-manager.io, github.com/cert-manager, github.com/jetstack]
reviewed_from: 1.15.0
reviewed_to: 1.21.1
# Upstream's notes do not forbid a rollback.
route:
  through: minor
  required: false
  why: upstream advises one minor version at a time, each at its latest patch
  source: https://cert-manager.io/docs/installation/upgrade/

versions:
  - version: 1.15.0
    kubernetes: ">=1.25,<=1.32"
    source: https://cert-manager.io/docs/releases/upgrading/upgrading-1.14-1.15/
    before:
      - tell: From 1.15, the feature gate ExperimentalGatewayAPISupport alone does not turn on the Gateway API support.
        why: Add --enable-gateway-api to extraArgs, or the Certificates of Gateways are not created.
        when:
          values:
            $regex: 'ExperimentalGatewayAPISupport(=|": ?)true'
            $not: {$regex: 'enable-gateway-api|enableGatewayAPI'}
        cases:
          fires: [{values: {featureGates: ExperimentalGatewayAPISupport=true}}]
          passes: [{}, {values: {featureGates: ExperimentalGatewayAPISupport=true, extraArgs: [--enable-gateway-api]}}]

  - version: 1.16.0
    source: https://cert-manager.io/docs/releases/release-notes/release-notes-1.16/
    skip: {version: 1.16.1, why: "its ACME ClusterIssuers seek their credentials in the wrong namespace"}
    before:
      - tell: From 1.16, a Venafi issuer sends each Certificate's duration (90 days by default) to the server.
        why: Check that the zone's policy allows that duration, or renewals fail.
        when:
          objects: &issuers
            api_version: cert-manager.io/v1
            kind: [Issuer, ClusterIssuer]
            where: {spec: {venafi: {$not: null}}}
        cases:
          fires: [{object: {spec: {venafi: {zone: a}}}}]
          passes: [{object: {spec: {selfSigned: {}}}}]
      - tell: From 1.16, a Venafi TPP issuer with a username and password logs in with OAuth, not with an API key.
        why: If its Secret has no access-token, enable OAuth for that account in TPP first.
        when:
          objects: {<<: *issuers, where: {spec: {venafi: {tpp: {$not: null}}}}}
        cases:
          fires: [{object: {spec: {venafi: {tpp: {url: "https://tpp.example.com"}}}}}]
          passes: [{object: {spec: {venafi: {cloud: {}}}}}]
      - tell: From 1.16, a Route53 solver that assumes a role calls the STS endpoint of its region, not the global one.
        why: Check that STS is enabled in that region, and that the controller can reach it.
        when:
          objects:
            <<: *issuers
            each: spec.acme.solvers
            where: {dns01: {route53: {$or: [{role: {$regex: .}}, {auth: {$not: null}}]}}}
        cases:
          fires: [{object: {spec: {acme: {solvers: [{dns01: {route53: {role: "arn:aws:iam::1:role/dns"}}}]}}}}]
          passes: [{object: {spec: {acme: {solvers: [{dns01: {route53: {region: eu-west-1}}}]}}}}]

  - version: 1.16.3
    source: https://cert-manager.io/docs/releases/release-notes/release-notes-1.16/
    before:
      - tell: 1.16.3 corrects how renewBeforePercentage is computed, so these Certificates may renew at another time.
        why: The field is the share of the lifetime that is left at renewal. Check its value.
        when:
          objects: &certificates
            api_version: cert-manager.io/v1
            kind: Certificate
            where: {spec: {renewBeforePercentage: {$not: null}}}
        cases:
          fires: [{object: {spec: {renewBeforePercentage: 25}}}]
          passes: [{object: {spec: {renewBefore: 360h}}}]

  - version: 1.17.0
    kubernetes: ">=1.29,<=1.33"
    source: https://cert-manager.io/docs/releases/release-notes/release-notes-1.17/
    before:
      - tell: >-
          From 1.17, CA and SelfSigned issuers sign with SHA-384 if their RSA key has 3072 bits, and with SHA-512 from
          4096 bits. These Certificates have such a key.
        why: If one is a CA or self-signed, check that its clients accept that hash.
        when:
          objects: {<<: *certificates, where: {spec: {privateKey: {size: {$or: [3072, 4096, 8192]}}}}}
          given: {<<: *issuers, where: {spec: {$or: [{ca: {}}, {selfSigned: {}}]}}}
        cases:
          fires:
            - object:
                - &large-key {spec: {isCA: true, privateKey: {algorithm: RSA, size: 4096}}}
                - &self-signed {kind: Issuer, spec: {selfSigned: {}}}
          passes:
            - object: [{spec: {privateKey: {algorithm: ECDSA, size: 384}}}, *self-signed]
            - object: [*large-key, {kind: Issuer, spec: {acme: {}}}]
    after:
      - tell: cert-manager 1.17 writes more of its log lines as structured data. Check alerts that match on their text.

  - version: 1.18.0
    source: https://cert-manager.io/docs/releases/release-notes/release-notes-1.18/
    before:
      - tell: >-
          From 1.18, rotationPolicy defaults to Always, so these Certificates get a new private key at each renewal.
        why: &keep-the-key >-
          To keep a key, set spec.privateKey.rotationPolicy to Never first. For the Certificate of an Ingress or
          Gateway, set the annotation cert-manager.io/private-key-rotation-policy there.
        when:
          objects: &without-rotation-policy
            <<: *certificates
            where: {spec: {privateKey: {rotationPolicy: {$or: [null, ""]}}}}
          values:
            $not: &rotation-gate-off
              $regex: 'DefaultPrivateKeyRotationPolicyAlways(=|": ?)false'
        cases:
          fires:
            - object: {spec: {secretName: a}}
            - object: {spec: {privateKey: {algorithm: ECDSA}}}
            - {object: {spec: {}}, values: {config: {featureGates: {DefaultPrivateKeyRotationPolicyAlways: true}}}}
          passes:
            - object: {spec: {privateKey: {rotationPolicy: Never}}}
            - object: {spec: {privateKey: {rotationPolicy: Always}}}
            - {object: {spec: {}}, values: {config: {featureGates: {DefaultPrivateKeyRotationPolicyAlways: false}}}}
            - {object: {spec: {}}, values: {featureGates: DefaultPrivateKeyRotationPolicyAlways=false}}
      - tell: >-
          From 1.18, revisionHistoryLimit defaults to 1, so the controller deletes all but the latest
          CertificateRequest of these Certificates.
        why: To keep more, set spec.revisionHistoryLimit first.
        when:
          objects:
            <<: *certificates
            where: {spec: {revisionHistoryLimit: null}, status: {revision: {$not: {$or: [null, 1]}}}}
        cases:
          fires: [{object: {spec: {}, status: {revision: 3}}}]
          passes:
            - object: {spec: {}, status: {revision: 1}}
            - object: {spec: {revisionHistoryLimit: 5}, status: {revision: 3}}
      - tell: >-
          From 1.18, these issuers create HTTP-01 Ingresses with pathType Exact. The ingress-nginx in this cluster
          rejects those by default, and then no certificate is issued.
        why: >-
          Upgrade ingress-nginx to 1.12.6 or 1.13.2, or turn off its strict-validate-path-type, or set
          config.featureGates.ACMEHTTP01IngressPathTypeExact=false (cert-manager 1.18.1 and later).
        when:
          objects: {<<: *issuers, each: spec.acme.solvers, where: {http01: {ingress: {$not: null}}}}
          given:
            api_version: apps/v1
            kind: [Deployment, DaemonSet]
            labels: app.kubernetes.io/name=ingress-nginx
            each: spec.template.spec.containers
            where: {image: {$or: [{$version: ">=1.12.0,<1.12.6"}, {$version: ">=1.13.0,<1.13.2"}]}}
          values: {$not: {$regex: 'ACMEHTTP01IngressPathTypeExact(=|": ?)false'}}
        cases:
          fires:
            - object:
                - &http01 {spec: {acme: {solvers: [{http01: {ingress: {ingressClassName: nginx}}}]}}}
                - &nginx
                  apiVersion: apps/v1
                  kind: Deployment
                  metadata: {labels: {app.kubernetes.io/name: ingress-nginx}}
                  spec: {template: {spec: {containers: [{image: "registry.k8s.io/ingress-nginx/controller:v1.12.3"}]}}}
          passes:
            - object: *http01
            - object: [*http01, {<<: *nginx, spec: {template: {spec: {containers: [{image: "controller:v1.13.2"}]}}}}]
            - {object: [*http01, *nginx], values: {config: {featureGates: {ACMEHTTP01IngressPathTypeExact: false}}}}
      - tell: From 1.18, the feature gate ValidateCAA does nothing, so cert-manager does not check CAA records.
        why: Remove the gate from your values.
        when:
          values: {$regex: 'ValidateCAA(=|": ?)true'}
        cases:
          fires: [{values: {featureGates: ValidateCAA=true}}]
          passes: [{}]

  - version: 1.19.0
    kubernetes: ">=1.31,<=1.35"
    source: https://cert-manager.io/docs/releases/release-notes/release-notes-1.19/
    skip: {version: 1.19.1, why: "it reissues Certificates whose issuerRef has no kind or group"}
    before:
      - require:
          absent:
            <<: *issuers
            each: spec.acme.solvers
            where:
              http01:
                ingress:
                  $or:
                    - {class: {$not: null}, ingressClassName: {$not: null}}
                    - {class: {$not: null}, name: {$regex: .}}
                    - {ingressClassName: {$not: null}, name: {$regex: .}}
        why: >-
          From 1.19, the webhook rejects an HTTP-01 solver that sets more than one of class, ingressClassName and name.
          Keep one.
        cases:
          fires: [{object: {spec: {acme: {solvers: [{http01: {ingress: {class: a, ingressClassName: a}}}]}}}}]
          passes: [{object: *http01}]
      - tell: >-
          From 1.19, the metrics certmanager_acme_client_request_count and _duration_seconds have the label action in
          place of path.
        why: Update the alerts and dashboards that use path.
        when:
          objects: {<<: *issuers, where: {spec: {acme: {$not: null}}}}
        cases:
          fires: [{object: *http01}]
          passes: [{object: {spec: {ca: {secretName: a}}}}]

  - version: 1.19.6
    before:
      - &edit-role
        tell: The ClusterRole cert-manager-edit loses the permissions to create Challenges and to write Orders.
        why: If a tool of yours writes those directly, give it an RBAC rule of its own.
        source: https://github.com/cert-manager/cert-manager/security/advisories/GHSA-8rvj-mm4h-c258
        when:
          target: "<1.20"
          objects: &acme-issuers {<<: *issuers, where: {spec: {acme: {$not: null}}}}
          values: &charts-rbac {global: {rbac: {create: {$not: false}}}}
        cases:
          fires: [{object: *http01}]
          passes:
            - object: {spec: {ca: {secretName: a}}}
            - {object: *http01, values: &own-rbac {global: {rbac: {create: false}}}}

  - version: 1.20.0
    kubernetes: ">=1.32,<=1.35"
    source: https://cert-manager.io/docs/releases/release-notes/release-notes-1.20/
    before:
      - tell: >-
          1.20 ignores DefaultPrivateKeyRotationPolicyAlways=false, so these Certificates get a new private key at each
          renewal.
        why: *keep-the-key
        when: {objects: *without-rotation-policy, values: *rotation-gate-off}
        cases:
          fires: [{object: {spec: {}}, values: {featureGates: DefaultPrivateKeyRotationPolicyAlways=false}}]
          passes: [{object: {spec: {}}}]
      - tell: From 1.20, the images run as user and group 65532, not as user 1000 and group 0.
        why: Check that this user can read the volumes that your values mount.
        when:
          values:
            $or:
              - &mounts {volumeMounts: {$some: {$not: null}}, securityContext: {runAsUser: null}}
              - webhook: *mounts
              - cainjector: *mounts
        cases:
          fires: [{values: {volumeMounts: [{name: ca, mountPath: /ca}]}}]
          passes: [{}, {values: {volumeMounts: [{name: ca}], securityContext: {runAsUser: 1000}}}]
      - tell: From 1.20, the label job of the metrics is cert-manager, webhook or cainjector, whatever the release's name.
        why: Update the alerts and dashboards that select by job.
        when:
          values: {prometheus: {$or: [{servicemonitor: {enabled: true}}, {podmonitor: {enabled: true}}]}}
        cases:
          fires: [{values: {prometheus: {podmonitor: {enabled: true}}}}]
          passes: [{values: {prometheus: {enabled: true}}}]

  - version: 1.20.3
    before:
      - <<: *edit-role
        when: {installed: "!=1.19.6", target: "<1.21", objects: *acme-issuers, values: *charts-rbac}

  - version: 1.21.0
    kubernetes: ">=1.33,<=1.36"
    source: https://cert-manager.io/docs/releases/release-notes/release-notes-1.21/
    values:
      dropped: [prometheus.servicemonitor.targetPort, prometheus.servicemonitor.path, prometheus.podmonitor.path]
    before:
      - <<: *edit-role
        when: {installed: "!=1.19.6,<1.20.3", objects: *acme-issuers, values: *charts-rbac}
      - tell: These issuers authenticate as the controller's ServiceAccount. From 1.21, the chart grants no tokens for it.
        why: Upstream advises a ServiceAccount of their own.
        when: &borrowing
          objects:
            - api_version: cert-manager.io/v1
              kind: ClusterIssuer
              where: &borrows-the-account
                spec:
                  $or:
                    - vault:
                        auth: &auth
                          kubernetes:
                            serviceAccountRef:
                              name: &controller {$or: [cert-manager, "${release}", "${release}-cert-manager"]}
                    - acme: {solvers: {$some: {dns01: {route53: {auth: *auth}}}}}
            - api_version: cert-manager.io/v1
              kind: Issuer
              namespace: ${release-namespace}
              where: *borrows-the-account
          values:
            <<: *charts-rbac
            serviceAccount: {create: {$not: false}}
            $not:
              $or:
                - &granted {extraObjects: {$regex: serviceaccounts/token}}
                - &custom-name
                  $or:
                    - serviceAccount: {name: &custom {$regex: ., $not: *controller}}
                    - {serviceAccount: {name: null}, fullnameOverride: *custom}
                    - {serviceAccount: {name: null}, fullnameOverride: null, nameOverride: *custom}
        cases:
          fires:
            - object: &borrower
                apiVersion: cert-manager.io/v1
                kind: ClusterIssuer
                spec: {vault: {auth: {kubernetes: {serviceAccountRef: {name: cert-manager}}}}}
          passes:
            - object: {<<: *borrower, spec: {vault: {auth: {kubernetes: {serviceAccountRef: {name: vault}}}}}}
            - object: {<<: *borrower, kind: Issuer, metadata: {namespace: shop}}
            - {object: *borrower, values: {serviceAccount: {name: certs}}}
            - {object: *borrower, values: *own-rbac}
      # A pattern cannot compare an object with a value, so this names each issuer that has a serviceAccountRef.
      - tell: >-
          From 1.21, the chart grants no tokens for the controller's ServiceAccount, which your values rename. These
          issuers authenticate as a ServiceAccount.
        why: >-
          If it is the controller's, first give the issuer its own, or grant the controller create on
          serviceaccounts/token in a Role and RoleBinding of yours.
        when:
          objects:
            - api_version: cert-manager.io/v1
              kind: ClusterIssuer
              where: &names-an-account {spec: {$regex: '"serviceAccountRef":'}}
            - {api_version: cert-manager.io/v1, kind: Issuer, namespace: "${release-namespace}", where: *names-an-account}
          values: {<<: [*custom-name, *charts-rbac], serviceAccount: {create: {$not: false}}, $not: *granted}
        cases:
          fires:
            - object: &as-certs {spec: {vault: {auth: {kubernetes: {serviceAccountRef: {name: certs}}}}}}
              values: {serviceAccount: {name: certs}}
            - {object: *as-certs, values: {fullnameOverride: certs}}
          passes:
            - object: *as-certs
            - {object: *as-certs, values: {fullnameOverride: cert-manager}}
            - {object: *as-certs, values: {<<: *own-rbac, fullnameOverride: certs}}
            - {object: {spec: {selfSigned: {}}}, values: {serviceAccount: {name: certs}}}
      - require:
          exists:
            api_version: rbac.authorization.k8s.io/v1
            kind: Role
            namespace: ${release-namespace}
            labels: app.kubernetes.io/instance!=${release}
            each: rules
            where: {resources: {$some: serviceaccounts/token}, resourceNames: {$or: [null, {$some: *controller}]}}
        why: >-
          An issuer needs tokens for the controller's ServiceAccount. Give the issuer a ServiceAccount of its own, or
          grant the controller create on serviceaccounts/token in a Role and RoleBinding of yours.
        when: *borrowing
        cases:
          fires: [{object: *borrower}]
          passes:
            - {}
            - object:
                - *borrower
                - rules: [{resources: [serviceaccounts/token], resourceNames: [cert-manager], verbs: [create]}]
            - {object: *borrower, values: {extraObjects: ["resources: [serviceaccounts/token]"]}}
            - {object: *borrower, values: *own-rbac}
      - require:
          absent:
            <<: *issuers
            where:
              spec:
                vault:
                  $or:
                    - path: &parent-segment {$regex: '(^|/)\.\.(/|$)'}
                    - auth: {$some: {$or: [{path: *parent-segment}, {mountPath: *parent-segment}]}}
        why: From 1.21, the webhook rejects a Vault path or mount path that has a ".." segment. Write the path out.
        cases:
          fires:
            - object: {spec: {vault: {path: pki/../pki2/sign/a}}}
            - object: {spec: {vault: {path: pki/sign/a, auth: {kubernetes: {mountPath: /v1/auth/../k8s}}}}}
          passes: [{object: {spec: {vault: {path: pki/sign/a..b}}}}]
      - tell: >-
          From 1.21, an ACME issuer is not ready while any of its DNS-01 solvers lacks its Secret, even a solver that no
          Certificate uses. These have several solvers.
        why: Check that each Secret and key that they name exists, or remove the solver.
        when:
          objects:
            <<: *issuers
            where:
              spec:
                acme:
                  solvers:
                    $some: {dns01: {webhook: null, $regex: 'SecretRef": ?\{[^}]*"name": ?"[^"]'}}
                    $regex: '"(dns01|http01)":.*"(dns01|http01)":'
        cases:
          fires:
            - object:
                spec:
                  acme:
                    solvers:
                      - &cloudflare {dns01: {cloudflare: {apiTokenSecretRef: {name: a, key: token}}}}
                      - http01: {ingress: {}}
          passes:
            - object: {spec: {acme: {solvers: [*cloudflare]}}}
            - object:
                spec: {acme: {solvers: [{dns01: {route53: {secretAccessKeySecretRef: {name: ""}}}}, {http01: {}}]}}
      - tell: From 1.21, the metrics port of the controller's Service is named http-metrics.
        why: Replace tcp-prometheus-servicemonitor in these ServiceMonitors, and in any scrape configuration.
        when:
          objects:
            api_version: monitoring.coreos.com/v1
            kind: ServiceMonitor
            each: spec.endpoints
            where: {port: tcp-prometheus-servicemonitor}
        cases:
          fires: [{object: {spec: {endpoints: [{port: tcp-prometheus-servicemonitor}]}}}]
          passes: [{object: {spec: {endpoints: [{targetPort: 9402}]}}}]
    after:
      - tell: 1.21 deprecates config.enableGatewayAPI and config.enableGatewayAPIListenerSet. They still work.
        why: Use enabled and enableListenerSet under config.gatewayAPI.
        when:
          values: {config: {$regex: '"enableGatewayAPI'}}
        cases:
          fires: [{values: {config: {enableGatewayAPI: true}}}]
          passes: [{}, {values: {config: {gatewayAPI: {enabled: true}}}}]
