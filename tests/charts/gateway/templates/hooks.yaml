apiVersion: v1
kind: ServiceAccount
metadata:
  name: certgen
  annotations: {helm.sh/hook: pre-install}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: certgen
  annotations: {helm.sh/hook: pre-install}
rules: [{apiGroups: [""], resources: [secrets], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: certgen
  annotations: {helm.sh/hook: pre-install}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: certgen}
subjects: [{kind: ServiceAccount, name: certgen, namespace: {{ .Release.Namespace }}}]
---
apiVersion: v1
kind: Secret
metadata:
  name: certgen-seed
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}
stringData: {seed: opensesame}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: needed-by-nobody
  annotations: {helm.sh/hook: pre-install}
{{- if .Release.IsInstall }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: first-run}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: certgen
  annotations: {helm.sh/hook: "pre-install, pre-upgrade"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ .Values.account }}
      containers: [{name: certgen, image: "{{ .Values.image }}"}]
      volumes:
        - {name: seed, secret: {secretName: certgen-seed}}
        - {name: settings, configMap: {name: gateway}}
        - {name: first-run, configMap: {name: first-run}}
        - {name: extra, configMap: {name: absent, optional: true}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: wipe
  annotations: {helm.sh/hook: post-install}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: wipe, image: "example.com/hook:1"}]
