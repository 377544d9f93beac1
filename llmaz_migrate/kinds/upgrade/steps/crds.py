"""The steps of an upgrade that concern CRDs and their stored objects, in either direction."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from llmaz_migrate.crds import folder, stored
from llmaz_migrate.crds.versions import Versions, has_webhook, without_schemas
from llmaz_migrate.helm.field_owners import transfer_fields_to_helm
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.kinds.upgrade.hand_over.controller import ControllerUpgrade
from llmaz_migrate.kinds.upgrade.hand_over.conversions import Conversions
from llmaz_migrate.kinds.upgrade.hand_over.steps import HandOvers
from llmaz_migrate.kinds.upgrade.previous_crds import PreviousCrds
from llmaz_migrate.kinds.upgrade.snapshot import UpgradeSnapshot
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, Change, Elapsed, Gate, Note
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.release.crd_changes import VersionChange
from llmaz_migrate.release.history import RunHistory


@dataclass(frozen=True)
class CrdSteps:
    snapshot: UpgradeSnapshot
    forward: bool
    run_id: str
    rendering: Callable[[], Rendering]  # a rollback does not need the chart
    api_server_wait: float
    still_fit: Callable[[Sequence[Obj]], Gate]  # whether the live objects fit these CRDs

    def make_way(self, live: Live) -> Actions:
        """Prepares version changes. Helm changes a templated CRD by itself, unless objects must be migrated first."""
        wanted = list(self._with_interim(live, self.snapshot.crds.versions))
        yield from self._check_again(live, wanted)
        yield from stored.make_way(live, wanted, self._settled, self._withheld)

    def apply(self, live: Live) -> Actions:
        snapshot = self.snapshot
        if self.forward:
            now = snapshot.crds.digests.keys() - {each.name for each in snapshot.crds.versions}  # the others by `store`
            yield from self._check_again(live, self._all_wanted(live, now.intersection(snapshot.crds.changed)))
            yield from folder.upgrade_crds(live, self.rendering().crds, now, snapshot.crds.metadata)
        else:
            yield from folder.restore_crds(live, partial(self._wanted, live), snapshot.crds.digests)
        for name, changes in snapshot.crds.metadata.items():
            if found := without_schemas(live, name):
                yield from (folder.apply_metadata if self.forward else folder.undo_metadata)(found, changes)
        if not self.forward:
            yield from self._name_kept_fields(live)
            yield from self._transfer_fields(live) if snapshot.crds.digests else ()

    def install(self, hand_overs: HandOvers, live: Live) -> Actions:
        """Checks the CRDs again in the installer's step, so that a resumed run does too."""
        if hand_overs.must_install(live):
            versions = [each for each in self.snapshot.crds.versions if each.name not in self._withheld]
            templated = {*self.snapshot.crds.changed} - self.snapshot.crds.digests.keys()
            templated |= {each.name for each in versions if each.templated}
            yield from self._check_again(live, self._all_wanted(live, templated))
            # Helm sets a template's conversion webhook, but would not restore one that `make_way` has disabled.
            ours = (each for each in versions if not (each.templated and each.before.shares(each.after)))
            for wanted in filter(has_webhook, self._with_interim(live, ours)):
                if (found := live.get(Ref.of(wanted))) and not has_webhook(found):
                    yield from stored.start_converting(found, wanted)
        yield from hand_overs.install(live)

    def conversions(self, controller: ControllerUpgrade) -> Conversions:
        services = controller.service_refs if controller.is_held else ()
        own = [
            each for each in self.snapshot.crds.versions if each.service in services and each.before.shares(each.after)
        ]
        return Conversions(own, self.forward, self._wanted)

    def store(self, live: Live) -> Actions:
        """Migrates the storage versions, once the controller that can convert the objects serves."""
        targets = {each.name: self._target(each) for each in self.snapshot.crds.versions}
        yield from self._check_again(live, self._all_wanted(live, targets))
        for name in targets:
            # It may have the right versions, and still the interim conversion or schemas.
            found, wanted = live.get(kinds.CRD.ref(name)), self._wanted(live, name)
            if found and wanted:
                yield from folder.update_crd(found, wanted, "the versions that the chart has, and no other")
        final = {name: each.served or each.names for name, each in targets.items()}
        yield from stored.rewrite(live, final, self._settled)
        yield from self._transfer_fields(live)

    def _target(self, change: VersionChange) -> Versions:
        return change.after if self.forward else change.before

    def _with_interim(self, live: Live, changes: Iterable[VersionChange]) -> Iterator[Obj]:
        """The wanted CRDs that need an interim state with both their old and their new versions."""
        for each in changes:
            found = without_schemas(live, each.name)
            if not (found and (wanted := self._wanted(live, each.name))):
                continue
            differs = Versions.of(found) != self._target(each) or each.converts[0] != each.converts[1]
            if stored.needs_migration(found, wanted) or (
                differs and (each.name in self._withheld or not each.templated)
            ):
                yield wanted

    @property
    def _withheld(self) -> dict[str, bool]:
        """The CRDs whose versions change during a hand-over, and whether each ends with a conversion webhook."""
        changes = (each for controller in self.snapshot.controllers for each in self.conversions(controller).changes)
        return {each.name: each.converts[self.forward] for each in changes}

    def _check_again(self, live: Live, wanted: Iterable[Obj]) -> Iterator[Gate]:
        """Objects may have been written since the checks. In a rollback, `_wanted` keeps their fields anyway."""
        pairs = ((live.get(Ref.of(crd)), crd) for crd in (wanted if self.forward else ()))
        if changing := [crd for found, crd in pairs if found and any(folder.update_crd(found, crd, ""))]:
            yield self.still_fit(changing)

    def _name_kept_fields(self, live: Live) -> Iterator[Note]:
        for name in self.snapshot.crds.changed:
            if (kept := self._previous(live).with_set_fields(name)) and kept.fields.number:
                yield Note(f"{kinds.CRD.ref(name)} keeps these fields, which the previous one lacks:\n{kept.fields}")

    def _all_wanted(self, live: Live, names: Collection[str]) -> Iterator[Obj]:
        return filter(None, (self._wanted(live, name) for name in sorted(names)))

    def _wanted(self, live: Live, name: str) -> Obj | None:
        if self.forward:
            documents = (*self.rendering().documents, *self.rendering().crds)
            return next((each.whole() for each in documents if each.is_for(kinds.CRD.ref(name), "")), None)
        previous = self._previous(live)
        return kept.crd if (kept := previous.with_set_fields(name)) else previous.get(name)

    def _previous(self, live: Live) -> PreviousCrds:
        release = self.snapshot.release
        return PreviousCrds(self.snapshot, live, RunHistory(live, release, self.run_id) if release else None)

    def _transfer_fields(self, live: Live) -> Iterator[Change]:
        release = self.snapshot.release
        return transfer_fields_to_helm(live, release) if release else iter(())

    @property
    def _settled(self) -> Elapsed:
        return Elapsed(self.api_server_wait, "every API server has had time to see the storage version")
