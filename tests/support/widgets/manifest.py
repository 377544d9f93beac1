"""The model operator's objects, which a test may edit before they are installed."""

from functools import cache

from llmaz_migrate.model import kinds
from llmaz_migrate.sandbox import pki
from tests.support.widgets import CRD, HOME, MOUNT, NAME, REPORTS, SECRET, SERVICE, WIDGET
from tests.support.widgets.cert_manager import INJECT, encoded

LABELS = {"control-plane": "controller-manager"}
HOST = f"{SERVICE}.{HOME}.svc"
_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_ELECTION = [
    "--leader-elect-lease-duration=9s",
    "--leader-elect-renew-deadline=7s",
    "--leader-elect-retry-period=400ms",
]


class Manifest(list):
    def one(self, kind):
        return next(obj for obj in self if obj["kind"] == kind.name)

    @property
    def pod(self):
        return self.one(kinds.DEPLOYMENT)["spec"]["template"]["spec"]

    @property
    def container(self):
        return self.pod["containers"][0]

    def without(self, kind):
        self[:] = [obj for obj in self if obj["kind"] != kind.name]


@cache
def authority():
    return pki.authority("widget-ca")


def secret_data(ca, host=HOST, *, with_key=False):
    pair = pki.issue(ca, host)
    files = {"ca.crt": ca.certificate, "tls.crt": pair.certificate, "tls.key": pair.key}
    return encoded(files | ({"ca.key": ca.key} if with_key else {}))


def definition(kind, *more_versions):
    plural, version = f"{kind.name.lower()}s", kind.api_version.rpartition("/")[2]
    versions = [
        {"name": name, "served": True, "storage": name == version, "schema": _ANYTHING}
        for name in (version, *more_versions)
    ]
    names = {"kind": kind.name, "plural": plural}
    spec = {"group": kind.group, "scope": "Namespaced", "names": names, "versions": versions}
    return kinds.CRD.new(f"{plural}.{kind.group}", spec=spec)


def deployment(name, namespace, image, labels=LABELS, replicas=1):
    pod = {"containers": [{"name": "manager", "image": f"example.com/{image}", "args": []}]}
    template = {"metadata": {"labels": dict(labels)}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": dict(labels)}, "template": template}
    return kinds.DEPLOYMENT.new(name, namespace, spec=spec)


def autoscaler():
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME}
    return kinds.AUTOSCALER.new(NAME, HOME, spec={"scaleTargetRef": scaled, "minReplicas": 2, "maxReplicas": 3})


def api_service():
    group, version = REPORTS.split("/")
    spec = {"group": group, "version": version, "groupPriorityMinimum": 100, "versionPriority": 1}
    calling = {"service": {"name": SERVICE, "namespace": HOME}, **encoded({"caBundle": authority().certificate})}
    return kinds.API_SERVICE.new(f"{version}.{group}", spec=spec | calling)


def grant(namespace, resources, name=NAME):
    """A role and its binding for the operator. Cluster-wide without a namespace."""
    role, binding = (kinds.ROLE, kinds.ROLE_BINDING) if namespace else (kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING)
    rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "create", "update"]}]
    return [
        role.new(name, namespace, rules=rules),
        binding.new(
            name,
            namespace,
            roleRef={"apiGroup": role.group, "kind": role.name, "name": name},
            subjects=[{"kind": "ServiceAccount", "name": NAME, "namespace": HOME}],
        ),
    ]


def manifest(certificate, ca=None):
    """`certificate` is "rotated", "static" (no CA key), "in-memory" (from a CA in its Secret) or "cert-manager"."""
    objects = Manifest([kinds.SERVICE_ACCOUNT.new(NAME, HOME), *grant(HOME, ["leases"])])
    objects += grant("", ["mutatingwebhookconfigurations"])
    ports = [{"port": 443, "targetPort": 8443}]
    objects.append(kinds.SERVICE.new(SERVICE, HOME, spec={"selector": dict(LABELS), "ports": ports}))
    objects.append(deployment(NAME, HOME, "widgets:1", replicas=2))
    objects.pod.update(serviceAccountName=NAME, volumes=[{"name": "tls", "secret": {"secretName": SECRET}}])
    objects.container.update(volumeMounts=[{"name": "tls", "mountPath": MOUNT}], args=[*_ELECTION])
    if certificate == "cert-manager":
        spec = {"secretName": SECRET, "dnsNames": [HOST], "issuerRef": {"name": "self-signed"}}
        objects.append(kinds.ISSUER.new("self-signed", HOME, spec={"selfSigned": {}}))
        objects.append(kinds.CERTIFICATE.new("serving", HOME, spec=spec))
        return Manifest([*objects, *_callers({}, {"annotations": {INJECT: f"{HOME}/serving"}})])
    data = secret_data(ca or authority(), with_key=certificate == "rotated")
    if certificate == "in-memory":
        data |= encoded({"tls.crt": authority().certificate, "tls.key": authority().key})
        objects.container["args"].append("--sign=true")
    objects.container["args"].append(f"--rotate={str(certificate == 'rotated').lower()}")
    return Manifest([kinds.SECRET.new(SECRET, HOME, data=data), *objects, *_callers({"caBundle": data["ca.crt"]}, {})])


def _callers(trust, metadata):
    def calling(path):
        service = {"name": SERVICE, "namespace": HOME, "path": path}
        return {"clientConfig": {"service": service, **trust}}

    rule = {"apiGroups": [WIDGET.group], "apiVersions": ["v1"], "resources": ["widgets"], "operations": ["CREATE"]}
    webhook = {"name": CRD, "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule]}
    crd = definition(WIDGET, "v1beta1")
    crd["metadata"] |= metadata
    conversion = {"conversionReviewVersions": ["v1"], **calling("/convert")}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": conversion}
    return [crd, kinds.MUTATING_WEBHOOKS.new(NAME, metadata=dict(metadata), webhooks=[webhook | calling("/default")])]
