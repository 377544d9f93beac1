"""The manifest edits that keep a controller's old pods serving while Helm runs.

Each edited object has an annotation with what the chart declares, and with how requests were routed before. So the
live objects alone are enough to finish a hand-over or to undo it.
"""

import base64
import json
import re
from collections.abc import Iterable
from copy import deepcopy
from typing import Literal

from llmaz_migrate.handover import rollout
from llmaz_migrate.handover.reconnect import WebhookConfigs
from llmaz_migrate.handover.selectors import Selector, selecting
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.bodies import without_annotation
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, name_of
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import TEMPLATE_HASH, matches
from llmaz_migrate.operators.references import WEBHOOK_CONFIG_KINDS, client_configs, client_configs_for

ANNOTATION = f"{marks.PREFIX}/held"
RESTARTED = f"{marks.PREFIX}/restarted-by"  # in a pod template that would otherwise start no new pods
_ADDRESS = ("service", "url")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)

Side = Literal["declared", "before"]
Webhooks = dict[str, Obj]  # by name: its address, `caBundle` and `rules`. A CRD's or an APIService's has no name


class Serving(Frozen):
    """The ReplicaSet that serves and leads until the hand-over."""

    deployment: str
    labels: dict[str, str]
    replicas: int


class Hold(Frozen):
    attempt: str
    """Tells this run of the installer from an interrupted one."""
    version: str
    """The one that is being installed: "new" or "previous"."""
    deployment: Ref
    replicas: int
    """If the chart declares none."""
    resets_replicas: bool
    """The other chart declares them, so Helm would then reset them to 1."""
    serving: Serving | None
    restart: str
    configs: WebhookConfigs
    found: tuple[Obj, ...]
    """The live Services, and the live objects that call them."""
    crd_versions: dict[str, list[Obj]]
    """The live versions of the CRDs whose other versions need the new pods. They replace the chart's."""

    def applied_to(self, obj: Obj, namespace: str) -> Obj:
        """`obj` is any object of the manifest, and goes into `namespace` if it is namespaced."""
        kind, name, is_here = obj.get("kind"), dig(obj, "metadata", "name"), namespace == self.deployment.namespace
        found = next((each for each in self.found if (each["kind"], name_of(each)) == (kind, name)), None)
        if (kind, name, is_here) == (kinds.DEPLOYMENT.name, self.deployment.name, True):
            return self._deployment(obj)
        if kind == kinds.SERVICE.name:
            return self._service(obj, found, self.serving) if is_here and found and self.serving else obj
        return self._config(obj, found) if any(kind == each.name for each in WEBHOOK_CONFIG_KINDS) else obj

    def _deployment(self, obj: Obj) -> Obj:
        spec, serving = obj["spec"], self.serving
        declared = {key: spec[key] for key in (*rollout.SETTINGS, "replicas") if key in spec}
        if not serving:
            return self._noted(obj, version=self.version, declared=declared, serving="", autoscaled=True)
        # Any other number would scale the old ReplicaSet at once. With more, the new one grows after the hand-over.
        first = min(int(dig(spec, "replicas", default=self.replicas)), serving.replicas)
        owns = serving.deployment == self.deployment.name and matches(spec["selector"], serving.labels)
        is_autoscaled = owns and spec.get("replicas") is None
        held = rollout.held() if is_autoscaled else rollout.held(first)
        if not is_autoscaled or self.resets_replicas or "replicas" in spec:
            held["replicas"] = serving.replicas if owns else first
        if self.restart:
            held["template"] = merged(spec["template"], {"metadata": {"annotations": {RESTARTED: self.restart}}})
        noted = {"declared": declared, "serving": serving.labels[TEMPLATE_HASH], "autoscaled": is_autoscaled}
        return self._noted(rollout.with_settings(obj, held), version=self.version, **noted)

    def _service(self, obj: Obj, found: Obj, serving: Serving) -> Obj:
        ports = found["spec"].get("ports")
        held = selecting(merged(obj, {"spec": {"ports": ports}}), {TEMPLATE_HASH: serving.labels[TEMPLATE_HASH]})
        return self._noted(held, declared=obj["spec"].get("ports"), before=ports, selector=obj["spec"].get("selector"))

    def _config(self, obj: Obj, found: Obj | None) -> Obj:
        declared, every = own_webhooks(obj, self.configs), _parts(obj)
        now = {name: each for name, each in webhooks(found).items() if name in declared}
        dropped = {name: each for name, each in own_webhooks(found, self.configs).items() if name not in every}
        if not (declared or dropped):
            return obj
        before = _explicit(webhooks(self.configs.as_declared(found)) if found else {})
        held = deepcopy(obj)
        if obj["kind"] == kinds.CRD.name and name_of(obj) in self.crd_versions:
            held["spec"]["conversion"] = deepcopy(dig(found, "spec", "conversion", default={"strategy": "None"}))
        elif "" not in dropped and dropped:
            kept = (each for each in dig(found, "webhooks") if each["name"] in dropped)
            held["webhooks"] = [*(held.get("webhooks") or []), *deepcopy(list(kept))]
        held = routed(held, {name: _like(declared[name], each) for name, each in _explicit(now).items()}, declared)
        for name, (config, _) in _parts(held).items():
            if has_ca(dig(declared, name)):
                config["caBundle"] = with_cas(dig(now, name, "caBundle", default=""), [declared[name]["caBundle"]])
        return self._noted(held, declared=declared, before={name: before[name] for name in now | dropped})

    def _noted(self, obj: Obj, **note: object) -> Obj:
        return with_note(obj, self.configs.suffix, {"attempt": self.attempt, **note})


def note_of(obj: Obj | None, suffix: str) -> Obj:
    """Empty if the object is not held. `suffix` is the controller's: one object may call several."""
    return dict(json.loads(annotations_of(obj or {}).get(ANNOTATION + suffix, "{}")))


def with_note(obj: Obj, suffix: str, note: Obj) -> Obj:
    text = json.dumps(note, sort_keys=True, separators=(",", ":"))
    return merged(obj, {"metadata": {"annotations": {ANNOTATION + suffix: text}}})


def without_note(obj: Obj, suffix: str) -> Obj:
    return without_annotation(obj, ANNOTATION + suffix) if note_of(obj, suffix) else obj


def as_declared(obj: Obj, suffix: str) -> Obj:
    """An object of a held manifest, as the chart renders it."""
    if not (note := note_of(obj, suffix)):
        return obj
    obj, declared = without_note(obj, suffix), note["declared"]
    if obj["kind"] == kinds.DEPLOYMENT.name:
        restored = rollout.with_settings(merged(obj, {"spec": {"replicas": None}}), declared)
        template = restored["spec"]["template"]
        if RESTARTED in annotations_of(template):
            restored["spec"]["template"] = without_annotation(template, RESTARTED)
        return restored
    if obj["kind"] == kinds.SERVICE.name:
        return merged(
            merged(obj, {"spec": {"selector": None}}), {"spec": {"ports": declared, "selector": note["selector"]}}
        )
    return _finished(obj, note["declared"], note, declared_cas=True)


def as_before(obj: Obj, configs: WebhookConfigs) -> Obj:
    """A live Service or configuration whose note says that it is now as it was before the hand-over."""
    if not (note := note_of(obj, configs.suffix)):
        return obj
    if obj["kind"] == kinds.SERVICE.name:
        return with_note(obj, configs.suffix, note | {"before": obj["spec"].get("ports")})
    found = _explicit(webhooks(configs.as_declared(obj)))
    before = {name: found[name] for name in found.keys() & {*note["before"], *note["declared"]}}
    return with_note(obj, configs.suffix, note | {"before": before})


def service_for(service: Obj, suffix: str, side: Side, selector: Selector) -> Obj:
    """A live Service with the ports and the selector for one side's pods. One write changes both."""
    now = {each["port"]: each for each in dig(service, "spec", "ports", default=[])}
    service = selecting(service, selector)
    if not (ports := note_of(service, suffix).get(side)):
        return service
    allocated = ({key: now[each["port"]][key] for key in {"nodePort"} & {*now.get(each["port"], ())}} for each in ports)
    filled = [
        {"protocol": "TCP", "targetPort": each["port"]} | kept | {key: value for key, value in each.items() if value}
        for each, kept in zip(ports, allocated, strict=True)
    ]
    return merged(service, {"spec": {"ports": filled}})


def config_for(config: Obj, suffix: str, side: Side) -> Obj:
    """A live webhook configuration, CRD or APIService that calls only what one side's pods serve."""
    note = note_of(config, suffix)
    return routed(config, _with_defaults(note[side]), {*note["declared"], *note["before"]}) if note else config


def finished(config: Obj, note: Obj, *, declared_cas: bool) -> Obj:
    """A live object with the declared webhooks alone. With `declared_cas`, it trusts only the chart's CAs."""
    return _finished(config, _with_defaults(note["declared"]), note, declared_cas)


def _with_defaults(declared: Webhooks) -> Webhooks:
    """As the API server stores them, so that a webhook which stays the same needs no write."""
    filled = deepcopy(declared)
    for webhook in filled.values():
        if service := webhook.get("service"):
            service["port"] = service.get("port") or 443
        for rule in webhook.get("rules") or ():
            rule.setdefault("scope", "*")
    return filled


def _explicit(found: Webhooks) -> Webhooks:
    """Live webhooks, with an empty path and empty rules where they have none."""
    paths = {name: {"service": {"path": ""} | each["service"]} for name, each in found.items() if each.get("service")}
    return {name: {"rules": []} | each | paths.get(name, {}) for name, each in found.items()}


def _like(declared: Obj, found: Obj) -> Obj:
    """A live webhook without the rules and the path that the chart leaves to the operator."""
    path = {} if dig(declared, "service", "path") or not found.get("service") else {"service": {"path": None}}
    return merged(found, path | ({} if declared.get("rules") else {"rules": None}))


def _finished(config: Obj, declared: Webhooks, note: Obj, declared_cas: bool) -> Obj:
    config = routed(config, declared, ())
    if config.get("webhooks"):
        dropped = note["before"].keys() - declared.keys()
        config["webhooks"] = [each for each in config["webhooks"] if each["name"] not in dropped]
    for name, (client_config, _) in _parts(config).items():
        if declared_cas and has_ca(declared.get(name)):
            client_config["caBundle"] = declared[name]["caBundle"]
    return config


def routed(obj: Obj, wanted: Webhooks, own: Iterable[str]) -> Obj:
    """With these addresses and rules. Any other of `own` matches no request, but stays for a CA injector to fill.

    Rules or a path that `wanted` leaves out stay as they are: an operator may fill them in.
    """
    obj, idle = deepcopy(obj), set(own)
    for name, (config, webhook) in _parts(obj).items():
        if name in wanted:
            address = {key: value for key, value in deepcopy(wanted[name]).items() if key in _ADDRESS}
            if service := address.get("service"):
                path = dig(service, "path", default=dig(config, "service", "path")) or None
                address["service"] = merged(service, {"path": path})
            for key in config.keys() & _ADDRESS:
                del config[key]
            config.update(address)
        rules = dig(wanted, name, "rules") if name in wanted else [] if name in idle else None
        if name and rules:
            webhook["rules"] = rules
        elif rules is not None and webhook.get("rules"):
            del webhook["rules"]
    return obj


def webhooks(obj: Obj | None) -> Webhooks:
    return {name: _outline(*parts) for name, parts in _parts(obj).items()}


def own_webhooks(obj: Obj | None, configs: WebhookConfigs) -> Webhooks:
    own = client_configs_for(obj, configs.namespace, configs.services) if obj else []
    return {name: _outline(*parts) for name, parts in _parts(obj).items() if parts[0] in own}


def has_ca(config: Obj | None) -> bool:
    return bool(_certificates(dig(config, "caBundle", default="")))


def with_cas(bundle: str, more: Iterable[str]) -> str:
    """A `caBundle` that also trusts the CAs of these. The same bytes, if it does already."""
    known = _certificates(bundle)
    if not known:
        return next(iter(more), bundle)
    added = dict.fromkeys(each for other in more for each in _certificates(other) if each not in known)
    return base64.b64encode(b"\n".join([*known, *added, b""])).decode() if added else bundle


def new_cas(held: Iterable[Obj], one: Hold) -> list[str]:
    """The `caBundle`s that the held objects declare, and that have a CA which no live webhook trusts."""
    found = (each for obj in one.found if obj["kind"] != kinds.SERVICE.name for each in webhooks(obj).values())
    known = {ca for each in found for ca in _certificates(each.get("caBundle") or "")}
    declared = (each for obj in held for each in dig(note_of(obj, one.configs.suffix), "declared", default={}).values())
    bundles = {each["caBundle"] for each in declared if has_ca(each)}
    return sorted(each for each in bundles if not known.issuperset(_certificates(each)))


def _certificates(bundle: str) -> list[bytes]:
    try:
        return _CERTIFICATE.findall(base64.b64decode(bundle))
    except ValueError:  # the API server rejects it, with a message of its own
        return []


def _parts(obj: Obj | None) -> dict[str, tuple[Obj, Obj]]:
    """By name, each webhook's `clientConfig` and the webhook itself."""
    if obj and obj["kind"] in (kinds.CRD.name, kinds.API_SERVICE.name):
        return {"": (configs[0], {})} if (configs := client_configs(obj)) else {}
    listed = dig(obj, "webhooks", default=[])
    return {each["name"]: (each["clientConfig"], each) for each in listed if each.get("clientConfig")}


def _outline(config: Obj, webhook: Obj) -> Obj:
    return {key: value for key, value in (config | webhook).items() if key in (*_ADDRESS, "caBundle", "rules")}
