"""Objects that refer to an operator's Services: webhook configurations, CRDs and APIServices."""

import re
from collections.abc import Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of

WEBHOOK_CONFIG_KINDS = (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS, kinds.CRD, kinds.API_SERVICE)
INJECTIONS = {
    "cert-manager.io/inject-ca-from": kinds.CERTIFICATE,
    "cert-manager.io/inject-ca-from-secret": kinds.SECRET,
}


@dataclass(frozen=True, slots=True, order=True)
class WebhookEndpoint:
    """One endpoint at which the API server calls the operator: an admission or conversion webhook, or an APIService."""

    protocol: Literal["admission", "conversion", "api"]
    service: str
    port: int
    path: str
    ca_bundle: str
    source: Ref  # the object that declares it
    domain: str = ""  # for a `clientConfig.url`: what follows the namespace in its host, such as "svc"
    verified: bool = True  # an APIService may skip TLS verification

    def host(self, namespace: str) -> str:
        return f"{self.service}.{namespace}.{self.domain or 'svc'}"

    def client_config(self, namespace: str, path: str) -> Obj:
        if self.domain:
            return {"url": f"https://{self.host(namespace)}:{self.port}{path}", "caBundle": self.ca_bundle}
        service = {"namespace": namespace, "name": self.service, "port": self.port, "path": path}
        return {"service": service, "caBundle": self.ca_bundle}


def host_in(host: str, old: str, new: str) -> str:
    """A Service's DNS name, as it reads in the namespace `new`. Any other name stays."""
    escaped = re.escape(old)
    return re.sub(rf"^([^.]+\.){escaped}$|(\.){escaped}(?=\.svc(?:\.|$))", rf"\g<1>\g<2>{new}", host, count=1)


def url_host(config: Obj) -> str:
    return urlsplit(config.get("url") or "").hostname or ""


def service_in(config: Obj) -> Obj | None:
    """The Service that a `clientConfig` names, directly or by its DNS name."""
    if service := config.get("service"):
        return dict(service)
    if not (host := re.fullmatch(r"([^.]+)\.([^.]+)\.(svc(?:\..+)?)", url_host(config))):
        return None
    url = urlsplit(config["url"])
    return {"name": host[1], "namespace": host[2], "domain": host[3], "port": url.port or 443, "path": url.path or "/"}


def injected_from(obj: Obj, namespace: str) -> dict[str, Ref]:
    """By annotation, the object in `namespace` from which cert-manager injects the `caBundle`."""
    named = {key: str(annotations_of(obj).get(key, "")).partition("/") for key in INJECTIONS}
    return {key: INJECTIONS[key].ref(name, namespace) for key, (home, _, name) in named.items() if home == namespace}


def client_configs(obj: Obj) -> list[Obj]:
    """The parts of `obj` that hold a `service` or a `url`, and a `caBundle`."""
    if obj["kind"] == kinds.CRD.name:
        found = [dig(obj, "spec", "conversion", "webhook", "clientConfig")]
    elif obj["kind"] == kinds.API_SERVICE.name:
        found = [obj.get("spec")]
    else:
        found = [webhook.get("clientConfig") for webhook in obj.get("webhooks") or []]
    return [config for config in found if dig(config, "service") or dig(config, "url")]


def client_configs_for(obj: Obj, namespace: str, services: Collection[str]) -> list[Obj]:
    named = ((config, service_in(config) or {}) for config in client_configs(obj))
    return [config for config, its in named if its.get("namespace") == namespace and its.get("name") in services]


def called_by(configs: Iterable[Obj]) -> set[Ref]:
    """The Services that these webhook configurations, CRDs and APIServices name."""
    named = filter(None, (service_in(config) for each in configs for config in client_configs(each)))
    return {kinds.SERVICE.ref(each.get("name", ""), each.get("namespace", "")) for each in named}


def webhook_configs(live: Live, namespace: str, services: Collection[str]) -> Iterator[Obj]:
    """The webhook configurations, CRDs and APIServices that refer to these Services."""
    for kind in WEBHOOK_CONFIG_KINDS:
        # Without the probe's configuration, which a failed or killed run leaves for the next run to delete.
        real = (obj for obj in live.find(kind) if marks.PROBE not in labels_of(obj))
        yield from (obj for obj in real if client_configs_for(obj, namespace, services))


def webhooks_of(obj: Obj, namespace: str, services: Collection[str]) -> Iterator[WebhookEndpoint]:
    protocol: Literal["admission", "conversion", "api"] = "admission"
    if obj["kind"] == kinds.API_SERVICE.name:
        protocol = "api"
    elif obj["kind"] == kinds.CRD.name:
        protocol = "conversion"
        if len(obj["spec"]["versions"]) < 2:  # never called, and often not served
            return
    for config in client_configs_for(obj, namespace, services):
        service = service_in(config) or {}
        port, path = service.get("port") or 443, (service.get("path") or "").rstrip("/") or "/"  # as it is called
        bundle, verified = config.get("caBundle") or "", not config.get("insecureSkipTLSVerify")
        domain = service.get("domain", "")
        yield WebhookEndpoint(protocol, service["name"], port, path, bundle, Ref.of(obj), domain, verified)


def find_webhooks(live: Live, namespace: str, services: Collection[str]) -> list[WebhookEndpoint]:
    configs = webhook_configs(live, namespace, services)
    return [webhook for obj in configs for webhook in webhooks_of(obj, namespace, services)]


def repointed(obj: Obj, services: Collection[str], old: str, new: str) -> Obj:
    obj = deepcopy(obj)
    configs = client_configs_for(obj, old, services)
    for config in configs:
        if config.get("service"):
            config["service"]["namespace"] = new
        else:
            config["url"] = config["url"].replace(url_host(config), host_in(url_host(config), old, new), 1)
    for key, source in injected_from(obj, old).items() if configs else ():
        obj["metadata"]["annotations"][key] = f"{new}/{source.name}"
    return obj
