"""What a plan of the kind `protect` finds, checks and does."""

from collections.abc import Iterator
from functools import partial

from llmaz_migrate.errors import Refused
from llmaz_migrate.gitops.owners import check_owners
from llmaz_migrate.helm import manifest, records, storage
from llmaz_migrate.kinds import record_edits
from llmaz_migrate.kinds.in_place import EditProcedure, EditSnapshot, Entries
from llmaz_migrate.kinds.procedure import Health, Outline, Settled, advice, installed_by
from llmaz_migrate.kinds.protect.plan import ProtectPlan
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.actions import Actions, Step, amend
from llmaz_migrate.model.findings import Finding, error
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, labels_of, name_of
from llmaz_migrate.model.run import Direction
from llmaz_migrate.model.words import counted, some

_ANNOTATIONS = ("metadata", "annotations")


class ProtectSnapshot(EditSnapshot):
    owner: str
    """The release's name, which objects may carry though it has no release record."""
    exposed: tuple[Entries, ...]
    safe: tuple[str, ...]


class ProtectProcedure(EditProcedure[ProtectPlan, ProtectSnapshot]):
    snapshot_type = ProtectSnapshot

    def discover(self, live: Live) -> ProtectSnapshot | Settled:
        snapshot = self._survey(live)
        if snapshot.exposed:
            return snapshot
        if snapshot.safe:
            return Settled(f"Helm keeps every CRD of the release {snapshot.owner}: {some(snapshot.safe)}.")
        return Settled(f"The release {snapshot.owner} renders no CRD, and Helm never deletes those from crds/.")

    def own_checks(self, snapshot: ProtectSnapshot, live: Live) -> Iterator[Finding]:
        crds = _crds(live)
        exposed = [crds[each.target.name] for each in snapshot.exposed]
        return check_owners(live, exposed, "annotate those CRDs with helm.sh/resource-policy: keep")

    def steps(self, snapshot: ProtectSnapshot, direction: Direction) -> list[Step]:
        record = partial(self.record, snapshot, snapshot.exposed, direction)
        return [Step("protect", partial(_annotate, snapshot.exposed, direction)), Step("record", record)]

    def outline(self, snapshot: ProtectSnapshot, direction: Direction) -> Outline:
        forward, crds = direction == "forward", counted(len(snapshot.exposed), "CRD")
        notice = "Helm can delete these CRDs again, and with them every object of their kinds."
        return Outline(
            title=f"{'Protect' if forward else 'Stop protecting'} {crds} of the release {snapshot.owner}",
            facts={"CRDs": some(each.target.name for each in snapshot.exposed)} | installed_by(snapshot.release),
            found={each.target: "the release owns it" for each in snapshot.exposed},
            left=tuple(f"{name}: protected already" for name in snapshot.safe),
            notices=("Nothing: only an annotation changes." if forward else notice,),
            afterwards=tuple(advice(self.plan.afterwards, self.parameters, snapshot.release)) if forward else (),
        )

    def health(self, live: Live, *, probe: bool) -> Health:
        snapshot = self._survey(live)
        exposed = [each.target.name for each in snapshot.exposed]
        facts = {"Release": snapshot.owner, "Protected": some(snapshot.safe), "Not protected": some(exposed)}
        findings = (
            error(
                "crd-unprotected",
                f"Helm would delete the CRD {name}, with every object of its kind, on an uninstall or if a chart "
                "stops rendering it.",
                f"Protect it: llmaz-migrate apply {self.plan.name} --release {snapshot.owner}",
            )
            for name in exposed
        )
        return Health({label: fact for label, fact in facts.items() if fact}, tuple(findings) if probe else ())

    def _survey(self, live: Live) -> ProtectSnapshot:
        crds = _crds(live)
        name, namespace = self._chosen(live, crds)
        release = records.find_release(live, name, namespace)
        record = record_edits.deployed_record(live, release)
        documents = manifest.parse(record.manifest) if record else ()
        recorded = {name_of(each.obj): each.obj for each in documents if each.obj.get("kind") == kinds.CRD.name}
        exposed, safe = [], []
        for crd_name, crd in crds.items():
            if crd_name in recorded or records.owner_of(crd) == (name, namespace):
                entries = Entries.of(crd, recorded.get(crd_name), _ANNOTATIONS, marks.KEEP)
                # An upgrade reads the annotation from the live object, an uninstall from the manifest.
                survives_uninstall = crd_name not in recorded or entries.recorded_before == marks.KEEP
                if entries.live_before == marks.KEEP and survives_uninstall:
                    safe.append(crd_name)
                else:
                    exposed.append(entries)
        return ProtectSnapshot(release=release, owner=name, exposed=tuple(exposed), safe=tuple(safe))

    def _chosen(self, live: Live, crds: dict[str, Obj]) -> tuple[str, str]:
        wanted = self.run_options.release
        namespace = self.parameters.get("release-namespace", self.run_options.namespace)
        owners = {owner for crd in crds.values() if (owner := records.owner_of(crd))}
        if not wanted:
            usual = records.owner_of(crds.get(self.plan.usual_crd or "", {}))
            if usual and namespace in (None, usual[1]):
                return usual
            raise Refused(f"Releases that own CRDs here: {_listed(owners)}.", "Name one: --release NAME")
        stubs = storage.stubs(live, wanted, str(namespace or ""))
        owners |= {(labels_of(stub).get("name", ""), Ref.of(stub).namespace) for stub in stubs}
        named = {owner for owner in owners if owner[0] == wanted and namespace in (None, owner[1])}
        if not named:
            where = f" in {namespace}" if namespace else ""
            raise Refused(f"There is no release {wanted}{where}. Found: {_listed(owners)}.", "Correct --release.")
        if len(named) > 1:
            raise Refused(f"Several releases have that name: {_listed(named)}.", "Add -n NAMESPACE.")
        return named.pop()


def _crds(live: Live) -> dict[str, Obj]:
    return {name_of(crd): crd for crd in live.find(kinds.CRD, metadata_only=True)}


def _listed(releases: set[tuple[str, str]]) -> str:
    return some(f"{name} in {namespace}" for name, namespace in sorted(releases)) or "none"


def _annotate(exposed: tuple[Entries, ...], direction: Direction, live: Live) -> Actions:
    crds = _crds(live)
    why = "Helm keeps it even when a chart stops rendering it" if direction == "forward" else "as it was"
    for each in exposed:
        if found := crds.get(each.target.name):
            yield from amend(found, each.patch(direction), why)
