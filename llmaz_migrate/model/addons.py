"""Kinds that a cluster serves only if an add-on is installed."""

from llmaz_migrate.model.objects import Kind

VERTICAL_AUTOSCALER = Kind("autoscaling.k8s.io/v1", "VerticalPodAutoscaler")
CERTIFICATE = Kind("cert-manager.io/v1", "Certificate")
ISSUER = Kind("cert-manager.io/v1", "Issuer")
POD_MONITOR = Kind("monitoring.coreos.com/v1", "PodMonitor")
SERVICE_MONITOR = Kind("monitoring.coreos.com/v1", "ServiceMonitor")
HELM_RELEASES = tuple(Kind(f"helm.toolkit.fluxcd.io/{each}", "HelmRelease") for each in ("v2", "v2beta2", "v2beta1"))
APPLICATION = Kind("argoproj.io/v1alpha1", "Application")
APPLICATION_SET = Kind("argoproj.io/v1alpha1", "ApplicationSet")
