"""The kinds that the tool knows by name."""

from llmaz_migrate.model.objects import Kind

CONFIG_MAP = Kind("v1", "ConfigMap")
EVENT = Kind("v1", "Event")
NAMESPACE = Kind("v1", "Namespace")
NODE = Kind("v1", "Node")
POD = Kind("v1", "Pod")
SECRET = Kind("v1", "Secret")
SERVICE = Kind("v1", "Service")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount")
DEPLOYMENT = Kind("apps/v1", "Deployment")
REPLICA_SET = Kind("apps/v1", "ReplicaSet")
STATEFUL_SET = Kind("apps/v1", "StatefulSet")
DAEMON_SET = Kind("apps/v1", "DaemonSet")
CONTROLLER_REVISION = Kind("apps/v1", "ControllerRevision")
JOB = Kind("batch/v1", "Job")
CRON_JOB = Kind("batch/v1", "CronJob")
VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim")
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass")
LEASE = Kind("coordination.k8s.io/v1", "Lease")
ENDPOINT_SLICE = Kind("discovery.k8s.io/v1", "EndpointSlice")
ROLE = Kind("rbac.authorization.k8s.io/v1", "Role")
ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "RoleBinding")
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")
CLUSTER_ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")
MUTATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
VALIDATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
ADMISSION_POLICY = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy")
POLICY_BINDING = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding")
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService")
DISRUPTION_BUDGET = Kind("policy/v1", "PodDisruptionBudget")
AUTOSCALER = Kind("autoscaling/v2", "HorizontalPodAutoscaler")
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass")
INGRESS = Kind("networking.k8s.io/v1", "Ingress")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy")

# A cluster serves these only if an add-on is installed.
VERTICAL_AUTOSCALER = Kind("autoscaling.k8s.io/v1", "VerticalPodAutoscaler")
CERTIFICATE = Kind("cert-manager.io/v1", "Certificate")
ISSUER = Kind("cert-manager.io/v1", "Issuer")
POD_MONITOR = Kind("monitoring.coreos.com/v1", "PodMonitor")
SERVICE_MONITOR = Kind("monitoring.coreos.com/v1", "ServiceMonitor")
HELM_RELEASES = tuple(Kind(f"helm.toolkit.fluxcd.io/{each}", "HelmRelease") for each in ("v2", "v2beta2", "v2beta1"))
APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
APPLICATION_SET = Kind("argoproj.io/v1alpha1", "ApplicationSet")

# The objects that Kubernetes creates in every namespace.
IN_EVERY_NAMESPACE = {(SERVICE_ACCOUNT.name, "default"), (CONFIG_MAP.name, "kube-root-ca.crt")}

# Names of the kinds whose deletion loses data.
VOLUMES = ("PersistentVolumeClaim", "PersistentVolume")
HOLD_DATA = (CRD.name, NAMESPACE.name, *VOLUMES)
