"""What a plan of the kind `config` finds, checks and does."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import yaml

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.gitops.owners import check_owners
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.config.plan import ConfigPlan, Fills
from llmaz_migrate.kinds.in_place import EditProcedure, EditSnapshot
from llmaz_migrate.kinds.procedure import Health, Outline, Settled, advice, installed_by
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Step, amend
from llmaz_migrate.model.findings import Finding, error, warning
from llmaz_migrate.model.leases import holder_of, is_expired
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Kind, Obj, Ref, dig
from llmaz_migrate.model.patches import merged
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.model.run import Direction
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.members import read_by
from llmaz_migrate.text import paths, reader
from llmaz_migrate.text.plain import load_plain
from llmaz_migrate.text.splice import splice

_DEFAULT_SCHEDULER = "default-scheduler"  # a managed control plane shows no trace of it
_SCHEDULER_CONFIGURATION = "KubeSchedulerConfiguration"
_CLOCK_SKEW_SECONDS = 30


class ConfigSnapshot(EditSnapshot):
    target: Ref
    before: Obj
    """The settings that change, as they were. One that was not set is left out."""
    wanted: Obj
    text: str | None
    recorded_text: str | None
    """The text in the release's manifest."""
    value: str | None
    """The text in the release's values."""
    under: tuple[str, ...] = ()
    """Where a wrapper chart keeps the values of the subchart that renders the target."""


class ConfigProcedure(EditProcedure[ConfigPlan, ConfigSnapshot]):
    snapshot_type = ConfigSnapshot

    def discover(self, live: Live) -> ConfigSnapshot | Settled:
        config = self.plan.config
        if not (given := {name: self.parameters[name] for name in config.settings if name in self.parameters}):
            ways = " or ".join(f"--set {name}=VALUE" for name in config.settings)
            raise BadInput("No setting was given.", f"Add {ways}.")
        found = self._found(live)
        settings, release = self._settings(self._text(found)), self.release_of(live, found)
        record = record_edits.deployed_record(live, release)
        document = record_edits.recorded_document(live, release, self._ref)
        recorded, under = (self._text(document.obj), document.subchart) if document else (None, ())
        value = dig(record.release if record else None, "config", *under, *paths.split(config.value))
        # After an edit by hand the ConfigMap is right, and the next upgrade would still undo it.
        texts = [self._text(found), *([recorded] if recorded is not None else [])]
        if all(given.items() <= self._settings(text).items() for text in texts):
            return Settled(f"{self._ref} already has {_pairs(given)}.")
        return ConfigSnapshot(
            release=release,
            target=self._ref,
            before={name: settings[name] for name in given if name in settings},
            wanted=given,
            text=self._text(found),
            recorded_text=recorded,
            value=value,
            under=under,
        )

    def own_checks(self, snapshot: ConfigSnapshot, live: Live) -> Iterator[Finding]:
        yield from self._consequences(live, snapshot.wanted)
        yield from check_owners(live, [self._found(live)], f"set {_pairs(snapshot.wanted)} in {self.plan.config.value}")

    def rechecks(self, snapshot: ConfigSnapshot, direction: Direction, live: Live) -> Iterator[Finding]:
        now = self._settings(self._text(self._found(live)))
        for name, value in snapshot.wanted.items():
            if now.get(name) not in (value, snapshot.before.get(name)):
                yield error(
                    "config-changed",
                    f"Somebody has changed {name} in {snapshot.target} since this run began.",
                    "To overwrite that, add --skip-check config-changed.",
                )
        if direction == "backward":
            yield from self._consequences(live, snapshot.before)

    def steps(self, snapshot: ConfigSnapshot, direction: Direction) -> list[Step]:
        return [
            Step("edit", partial(self._edit, snapshot, direction)),
            Step("record", partial(self._record, snapshot, direction)),
        ]

    def outline(self, snapshot: ConfigSnapshot, direction: Direction) -> Outline:
        forward, facts = direction == "forward", {"ConfigMap": f"{snapshot.target.namespace}/{snapshot.target.name}"}
        for name, value in snapshot.wanted.items():
            ends = [snapshot.before.get(name) or "not set", value]
            facts[name] = " -> ".join(map(str, ends if forward else reversed(ends)))
        return Outline(
            title=f"{'Set' if forward else 'Restore'} {' and '.join(snapshot.wanted)} in {snapshot.target.name}",
            facts=facts | installed_by(snapshot.release),
            found={snapshot.target: "it holds the settings"},
            notices=tuple(self.plan.config.settings[name].effect for name in snapshot.wanted),
            afterwards=tuple(advice(self.plan.afterwards, self.parameters, snapshot.release)) if forward else (),
        )

    def health(self, live: Live, *, probe: bool) -> Health:
        now = self._settings(self._text(self._found(live)))
        settings = {name: now.get(name) for name in self.plan.config.settings}
        facts = {name: str(value or "not set") for name, value in settings.items()}
        return Health(facts, tuple(self._consequences(live, settings)) if probe else ())

    def _edit(self, snapshot: ConfigSnapshot, direction: Direction, live: Live) -> Actions:
        found = self._found(live)
        text = self._text(found)
        if direction == "forward":
            text = self._with(text, snapshot.wanted, snapshot.wanted)
        elif text in (snapshot.text, self._with(snapshot.text, snapshot.wanted, snapshot.wanted)):
            text = snapshot.text
        else:  # others have edited the rest
            text = self._with(text, snapshot.wanted, snapshot.before)
        yield from amend(found, {"data": {self.plan.config.key: text}}, f"only {' and '.join(snapshot.wanted)} changes")

    def _record(self, snapshot: ConfigSnapshot, direction: Direction, live: Live) -> Actions:
        """The chart's value replaces the whole text, so the whole text goes into the values."""
        config, text = self.plan.config, self._text(self._found(live))
        as_it_was = direction == "backward" and text == snapshot.text
        recorded, value = (snapshot.recorded_text, snapshot.value) if as_it_was else (text, text)
        path = (*snapshot.under, *paths.split(config.value))

        def with_value(values: Obj) -> Obj:
            edited = paths.with_value(values, path, value)
            return paths.without(edited, path) if value is None else edited

        edits = {snapshot.target: partial(merged, patch={"data": {config.key: recorded}})}
        return record_edits.record(live, snapshot.release, edits, self.description(direction), with_value)

    def _consequences(self, live: Live, settings: Obj) -> Iterator[Finding]:
        for name, value in settings.items():
            setting = self.plan.config.settings[name]
            if value and setting.names_a_scheduler:
                yield from _check_scheduler(live, str(value))
            if value and setting.fills and (unfilled := list(_unfilled(live, setting.fills))):
                yield warning(
                    "config-restarts",
                    f"These have no {setting.fills.field}, and restart when they are given {value}, which happens "
                    f"at their next reconciliation: {some(unfilled, 20)}.",
                    "Choose a time when they may restart.",
                )

    @property
    def _ref(self) -> Ref:
        return kinds.CONFIG_MAP.ref(self.plan.config.config_map, str(self.parameters["namespace"]))

    def _found(self, live: Live) -> Obj:
        if not (found := live.get(self._ref)):
            raise Refused(f"There is no {self._ref}.", self.plan.config.if_absent)
        return found

    def _text(self, config_map: Obj | None) -> str | None:
        text: str | None = dig(config_map, "data", self.plan.config.key)
        return text

    def _settings(self, text: str | None) -> Obj:
        source = f"{self._ref}, {self.plan.config.key}"
        try:
            settings = reader.parse(text or "", source, allow_duplicates=True).data
        except BadInput as broken:
            raise Refused(broken.cause, broken.remedy) from None
        if not isinstance(settings, dict | None):
            raise Refused(f"{source}: this is not a mapping of settings.", "Write it as lines of NAME: VALUE.")
        return settings or {}

    def _with(self, text: str | None, names: Obj, values: Obj) -> str:
        """The text with `values` set, and without any of `names` that `values` lacks."""
        kept = {name: value for name, value in self._settings(text).items() if name in values or name not in names}
        return splice(text or "", kept | values)


def _unfilled(live: Live, fills: Fills) -> Iterator[str]:
    kind = Kind(fills.workload.api_version, fills.workload.kind)
    for workload in find_if_served(live, kind, labels=fills.workload.labels):
        templates = (dig(workload, *paths.split(path)) for path in fills.templates)
        if any(template is not None and not dig(template, *paths.split(fills.field)) for template in templates):
            alone = dig(workload, *paths.split(fills.replicas), default=1) == 1
            yield f"{Ref.of(workload)}{' (one replica, so it goes down)' if alone else ''}"


def _pairs(settings: Obj) -> str:
    return " and ".join(f"{name}: {value}" for name, value in settings.items())


def _check_scheduler(live: Live, name: str) -> Iterator[Finding]:
    """No API lists the schedulers that run, so this looks for its Lease or Deployment."""
    if name != _DEFAULT_SCHEDULER and not (_holds_a_lease(live, name) or _is_deployed(live, name)):
        yield error(
            "no-scheduler",
            f"No scheduler named {name} was found running, so pods that ask for it would stay Pending.",
            "Start it. If it runs where this cannot see it, add --skip-check no-scheduler.",
        )


def _holds_a_lease(live: Live, name: str) -> bool:
    leases = live.find(kinds.LEASE, fields=f"metadata.name={name}")
    return any(holder_of(lease) and not is_expired(live, lease, _CLOCK_SKEW_SECONDS) for lease in leases)


def _is_deployed(live: Live, name: str) -> bool:
    ready = (found for found in live.find(kinds.DEPLOYMENT) if dig(found, "status", "readyReplicas"))
    return any(name in _schedulers_of(live, deployment) for deployment in ready)


def _schedulers_of(live: Live, deployment: Obj) -> Iterator[str]:
    """The profiles of the configuration that it mounts. A flag would not do: clients of a scheduler have one too."""
    spec = template_of(deployment)["spec"]
    words = (word for each in spec["containers"] for word in (*each.get("command", []), *each.get("args", [])))
    if not any("--config" in word for word in words):
        return
    for kind, name in read_by(spec.get("volumes")):
        found = live.get(kind.ref(name, Ref.of(deployment).namespace)) if kind == kinds.CONFIG_MAP else None
        for text in dig(found, "data", default={}).values():
            with suppress(yaml.YAMLError):
                if _SCHEDULER_CONFIGURATION in text and isinstance(profiles := dig(load_plain(text), "profiles"), list):
                    yield from (dig(profile, "schedulerName", default=_DEFAULT_SCHEDULER) for profile in profiles)
