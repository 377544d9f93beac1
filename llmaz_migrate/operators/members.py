"""The namespaced objects that belong to a Deployment, found by following references."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from llmaz_migrate.errors import Refused
from llmaz_migrate.helm.records import owner_of
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig, name_of
from llmaz_migrate.model.pods import account_of, neighbours_of, selects_any, service_account, template_of
from llmaz_migrate.model.rbac import binds
from llmaz_migrate.operators import certificates
from llmaz_migrate.operators.cert_manager import with_issuers
from llmaz_migrate.operators.companions import Companion, companions
from llmaz_migrate.operators.deployments import services_for
from llmaz_migrate.operators.installation import Member
from llmaz_migrate.operators.references import find_webhooks, injected_from, webhook_configs

ROOT_CA_CONFIG_MAP = kinds.CONFIG_MAP, "kube-root-ca.crt"
_NAMING_FIELDS = {
    "secret": kinds.SECRET,
    "secretRef": kinds.SECRET,
    "secretKeyRef": kinds.SECRET,
    "nodePublishSecretRef": kinds.SECRET,
    "keySecret": kinds.SECRET,
    "bearerTokenSecret": kinds.SECRET,
    "credentials": kinds.SECRET,
    "username": kinds.SECRET,
    "password": kinds.SECRET,
    "configMap": kinds.CONFIG_MAP,
    "configMapRef": kinds.CONFIG_MAP,
    "configMapKeyRef": kinds.CONFIG_MAP,
}


def read_by(value: Any) -> Iterator[tuple[Kind, str]]:
    """The Secrets and ConfigMaps that a pod spec or a monitor reads."""
    if isinstance(value, list):
        for item in value:
            yield from read_by(item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key in _NAMING_FIELDS and (name := dig(inner, "name") or dig(inner, "secretName")):
                yield _NAMING_FIELDS[key], name
            yield from read_by(inner)


class Members:
    def __init__(self, live: Live, deployment: Obj, also: tuple[tuple[Kind, str], ...] = ()) -> None:
        self.live, self.deployment, self.also = live, deployment, also
        self.account = service_account(deployment)
        self._namespace = self.account.namespace
        self._pod_spec = template_of(deployment)["spec"]

    def all(self) -> list[Member]:
        """Every member, in an order in which they can be created."""
        found: dict[Ref, Member] = {}
        for part in (self._account, self._settings, self._rights, self._services, self._companions, self._added):
            for member in part():
                found.setdefault(member.ref, member)
        configs = webhook_configs(self.live, self._namespace, self._service_names)
        injected = [source for config in configs for source in injected_from(config, self._namespace).values()]
        for member in self._unmounted(list(found.values()), injected):
            found.setdefault(member.ref, member)
        names = [source.name for source in injected if source.kind == kinds.CERTIFICATE]
        members = with_issuers(self.live, self._namespace, list(found.values()), names)
        return [*members, _member(self.deployment, "the operator")]

    @cached_property
    def companions(self) -> list[Companion]:
        own = [member.body for member in self._services() if not member.stays]
        return list(companions(self.live, self.deployment, own, self._neighbours))

    @cached_property
    def called_hosts(self) -> set[str]:
        webhooks = find_webhooks(self.live, self._namespace, self._service_names)
        return {webhook.host(self._namespace) for webhook in webhooks}

    @property
    def _service_names(self) -> list[str]:
        return [name_of(service) for service in services_for(self.live, self.deployment)]

    @cached_property
    def _neighbours(self) -> list[Obj]:
        return neighbours_of(self.live, Ref.of(self.deployment))

    @cached_property
    def account_is_shared(self) -> bool:
        name = self.account.name
        return name == "default" or any(account_of(pod["spec"]) == name for pod in self._neighbours)

    def _get(self, kind: Kind, name: str) -> Obj | None:
        return self.live.get(kind.ref(name, self._namespace))

    def _installed_together(self, obj: Obj) -> bool:
        return owner_of(obj) is not None and owner_of(obj) == owner_of(self.deployment)

    def _account(self) -> Iterator[Member]:
        account = self.live.get(self.account)
        if account and name_of(account) != "default":
            yield _member(account, "its pods run as it", self.account_is_shared)
        for holder in (self._pod_spec, declared(account) if account else {}):
            for reference in holder.get("imagePullSecrets") or []:
                if reference.get("name") and (secret := self._get(kinds.SECRET, reference["name"])):
                    yield _member(secret, "its image is pulled with it", stays=True)

    def _settings(self) -> Iterator[Member]:
        used_by_others = {pair for pod in self._neighbours for pair in read_by(pod["spec"])}
        for kind, name in dict.fromkeys(read_by(self._pod_spec)):
            if (kind, name) != ROOT_CA_CONFIG_MAP and (obj := self._get(kind, name)):
                own = self._installed_together(obj) or (kind == kinds.SECRET and bool(certificates.dns_names(obj)))
                yield _member(obj, "its pods read it", stays=(kind, name) in used_by_others or not own)

    def _rights(self) -> Iterator[Member]:
        bindings = list(self.live.find(kinds.ROLE_BINDING, self._namespace))

        def only_ours(binding: Obj) -> bool:
            return binds(binding, self.account) and len(binding["subjects"]) == 1 and not self.account_is_shared

        for binding in (binding for binding in bindings if binds(binding, self.account)):
            role_ref = binding["roleRef"]
            if role_ref["kind"] == "Role" and (role := self._get(kinds.ROLE, role_ref["name"])):
                users = [other for other in bindings if other["roleRef"] == role_ref]
                yield _member(role, f"{name_of(binding)} grants it", stays=not all(map(only_ours, users)))
                yield from self._named_by(role)
            yield _member(binding, "it names the ServiceAccount", stays=not only_ours(binding))

    def _services(self) -> Iterator[Member]:
        for service in services_for(self.live, self.deployment):
            called = any(webhook_configs(self.live, self._namespace, [name_of(service)]))
            shared = selects_any(service, self._neighbours)
            own = called or not shared or name_of(service).startswith(name_of(self.deployment))
            yield _member(service, "the API server calls it" if called else "it selects its pods", stays=not own)

    def _named_by(self, role: Obj) -> Iterator[Member]:
        for rule in role.get("rules") or []:
            for kind in (kinds.CONFIG_MAP, kinds.SECRET):
                for name in rule.get("resourceNames", []) if self.live.plural(kind) in rule["resources"] else ():
                    if obj := self._get(kind, name):
                        own = self._installed_together(obj)
                        yield _member(obj, f"the Role {name_of(role)} names it", stays=not own)

    def _companions(self) -> Iterator[Member]:
        for companion in (each for each in self.companions if not each.obstacle):
            for kind, name in read_by(companion.obj["spec"]):
                if (kind, name) != ROOT_CA_CONFIG_MAP and (obj := self._get(kind, name)):
                    yield _member(obj, f"the {companion.obj['kind']} reads it", stays=True)
            yield _member(companion.obj, companion.why)

    def _added(self) -> Iterator[Member]:
        for kind, name in self.also:
            if not (obj := self.live.get(ref := kind.ref(name, self._namespace))):
                raise Refused(f"{ref} does not exist.", "Correct --set also.")
            yield _member(obj, "--set also names it", stays=not self._installed_together(obj))

    def _unmounted(self, found: list[Member], injected: list[Ref]) -> Iterator[Member]:
        """Some operators read their certificate through the API."""
        if self.called_hosts and not certificates.serving_secret(found, self.called_hosts):
            for secret in self.live.find(kinds.SECRET, self._namespace, labels="owner!=helm"):
                if any(certificates.covers(secret, host) for host in self.called_hosts):
                    yield _member(secret, "it holds the certificate of its Service")
        for source in injected:
            if source.kind == kinds.SECRET and (obj := self.live.get(source)):
                yield _member(obj, "the API server trusts its CA", stays=not self._installed_together(obj))


def _member(obj: Obj, why: str, stays: bool = False) -> Member:
    return Member(body=declared(obj), why=why, stays=stays)
