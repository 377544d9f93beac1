"""A release with no release record, which kubectl, Argo CD or Flux applied. It is read back from its live objects."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.errors import Refused
from llmaz_migrate.gitops import pruning
from llmaz_migrate.gitops.applier import applier_of, as_declared, images_in
from llmaz_migrate.gitops.change import source_in
from llmaz_migrate.gitops.owners import lists_object
from llmaz_migrate.helm import manifest, plain
from llmaz_migrate.helm.chart import Archive
from llmaz_migrate.helm.releases import ReleaseSummary
from llmaz_migrate.model import kinds
from llmaz_migrate.model.bodies import declared
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.kinds import APPLICATION
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.objects import Obj, Ref, dig, labels_of, name_of, owner_reference_of
from llmaz_migrate.model.patches import is_subset
from llmaz_migrate.model.pods import selects, template_of
from llmaz_migrate.model.subject import Selection
from llmaz_migrate.model.words import some
from llmaz_migrate.operators.deployments import services_for
from llmaz_migrate.operators.leases import held_by
from llmaz_migrate.operators.product import chart_version
from llmaz_migrate.operators.references import webhook_configs
from llmaz_migrate.release.history import ReleaseState
from llmaz_migrate.release.installed import Installed
from llmaz_migrate.release.manifest import Manifest, existing, identity
from llmaz_migrate.release.passwords.traces import INSTANCE
from llmaz_migrate.text import paths

_PRODUCT_LABELS = ("app.kubernetes.io/part-of", "app.kubernetes.io/name")


class Applied(Frozen):
    """What the journal keeps in place of Helm's release records."""

    manager: str
    server_side: bool
    previous: tuple[Obj, ...]
    """As they were last applied, in the namespace to which this run moves them."""
    new: tuple[Ref, ...]
    images: tuple[str, ...]
    """Of the new Deployments."""
    digest: str
    """Of the chart or the manifests."""
    state: ReleaseState = ReleaseState.PREVIOUS
    """As of the run's start, or of its last change of direction."""
    pruned: tuple[Obj, ...] = ()
    """The objects of `previous` that the new version lacks, with the fields that others have set."""


def find(live: Live, product: str, archive: Archive, selection: Selection) -> Installed:
    app = None if archive.objects else _application(live, product, selection)
    source = _source(app, product)
    name = dig(source, "helm", "releaseName") or dig(app, "metadata", "name") or selection.release or product
    namespaces = (Ref.of(obj).namespace for obj in archive.objects if obj["kind"] == kinds.DEPLOYMENT.name)
    namespace = dig(app, "spec", "destination", "namespace") or selection.namespace
    namespace = str(namespace or next(filter(None, namespaces), "default"))
    if archive.objects:
        given = Manifest(live, list(map(manifest.document_of, archive.objects)), namespace)
        known = list(filter(None, map(live.get, given.of_kind(kinds.DEPLOYMENT, kinds.SERVICE) or [*given.refs][:10])))
    else:

        def is_part(one: Obj) -> bool:
            return lists_object(app, Ref.of(one)) if app else labels_of(one).get(INSTANCE) == name

        known = list(filter(is_part, live.find(kinds.DEPLOYMENT, namespace)))
    if not known:
        raise Refused(
            f"No object of {product} was found in {namespace}, so there is nothing to upgrade.",
            "Check the context and -n. To install it, use kubectl or Helm.",
        )
    running = [*known, *filter(None, map(live.get, _selected_by(live, known)))]
    by_label = None if archive.objects else next(filter(None, map(chart_version, running)), None)
    synced = dig(app, "status", "sync", "revision") if dig(source, "chart") else None
    by_image = plain.product_in(running)[1]
    summary = ReleaseSummary(str(name), namespace, "deployed", product, str(by_label or synced or by_image), by_image)
    return Installed(live, summary, product, None, is_applied=True, known=known)


def inventory(installed: Installed, archive: Archive) -> Iterator[Ref]:
    """The release's objects in the owner's inventory, which may list other software too."""
    if not (owner := installed.owner):
        return
    is_alone = owner.source and not (archive.objects or owner.owner["spec"].get("sources", [])[1:])
    for ref in (ref for ref in owner.inventory if installed.live.serves(ref.kind)):
        if is_alone or installed.product in map(labels_of(installed.live.get(ref) or {}).get, _PRODUCT_LABELS):
            yield ref


@dataclass(frozen=True)
class AppliedObjects:
    installed: Installed
    archive: Archive
    rendered: Manifest

    @cached_property
    def manifest(self) -> Manifest:
        """The installed objects that the new version updates or prunes."""
        objects = (obj for ref, obj in self._present.items() if ref not in self.not_pruned)
        documents = tuple(manifest.document_of(as_declared(obj, self.installed.applier[0])) for obj in objects)
        return Manifest(self.installed.live, documents, self.installed.namespace)

    @cached_property
    def not_pruned(self) -> dict[Ref, str]:
        """The objects that the new version lacks and the owner would not prune, each with the reason."""
        # A CRD or Namespace is never deleted, but must be in the manifest so that the run annotates it.
        lacking = (ref for ref in self._present if not self.rendered.same(ref))
        dropped = {ref: self._present[ref] for ref in lacking if ref.kind not in (kinds.CRD, kinds.NAMESPACE)}
        owner, superseded = self.installed.owner, {*(self.installed.members or ()), *self._superseded(dropped)}
        spec = owner.owner if owner else None
        reasons = ((ref, pruning.obstacle(spec, obj, self.installed.applier[0])) for ref, obj in dropped.items())
        return {ref: why for ref, why in reasons if why and ref not in superseded}

    @property
    def differ(self) -> bool:
        old, new = self.manifest, self.rendered
        changed = (ref for ref in new.refs if not (old.same(ref) and is_subset(new.whole(ref), self._present.get(ref))))
        return bool(self._pruned) or any(changed)

    def strays(self) -> list[Ref]:
        """Objects that have the installed version's labels and field manager, but are in no inventory."""
        live, known = self.installed.live, set(map(identity, self._present))
        pairs = (pair for each in self.installed.managed for pair in labels_of(each).items())
        labels = {pair for pair in pairs if pair[0] in _PRODUCT_LABELS}
        served = (ref for ref in (*self.manifest.refs, *self.rendered.refs) if live.serves(ref.kind))
        places = {(ref.kind, ref.namespace) for ref in served if ref.kind != kinds.NAMESPACE}
        found = (obj for kind, namespace in sorted(places) for obj in live.find(kind, namespace, metadata_only=True))
        alike = (obj for obj in found if labels & labels_of(obj).items() and applier_of(obj) == self.installed.applier)
        return [Ref.of(obj) for obj in alike if not (identity(Ref.of(obj)) in known or owner_reference_of(obj))]

    def for_journal(self) -> Applied:
        return Applied(
            manager=self.installed.applier[0],
            server_side=self.installed.applier[1],
            previous=tuple(each.obj for each in self.manifest.documents),
            new=tuple(self.rendered.refs),
            images=tuple(image for each in self.rendered.documents for image in images_in(each.obj)),
            digest=self.archive.digest,
            pruned=tuple(map(declared, filter(None, map(self.installed.live.get, self._pruned)))),
        )

    @property
    def _pruned(self) -> list[Ref]:
        dropped = (ref for ref in self.manifest.refs if not self.rendered.same(ref))
        return [ref for ref in dropped if ref.kind.name not in kinds.HOLD_DATA]

    @cached_property
    def _present(self) -> dict[Ref, Obj]:
        refs = (*inventory(self.installed, self.archive), *self._own, *self.rendered.refs)
        return existing(self.installed.live, {identity(ref): ref for ref in refs}.values())

    @cached_property
    def _own(self) -> list[Ref]:
        """Objects of the installed version that the new one may have renamed."""
        live, members = self.installed.live, self.installed.members
        services = filter(None, map(live.get, self.rendered.of_kind(kinds.SERVICE)))
        return list(_selected_by(live, services) if members is None else members)

    def _superseded(self, dropped: dict[Ref, Obj]) -> Iterator[Ref]:
        """A renamed controller and its webhooks. If they stayed, it would keep its Lease, or requests would fail."""
        live = self.installed.live
        for ref in (ref for ref in dropped if ref.kind == kinds.DEPLOYMENT):
            if ref in self._own or self.rendered.successor(ref, self._present.get):
                services = services_for(live, dropped[ref])
                configs = list(webhook_configs(live, ref.namespace, list(map(name_of, services))))
                if configs or held_by(live, ref):
                    yield from (ref, *map(Ref.of, (*services, *configs)))


def _selected_by(live: Live, objects: Iterable[Obj]) -> Iterator[Ref]:
    """For each Service, the only Deployment that it selects, if the same field manager has applied both."""
    for service in (each for each in objects if each["kind"] == kinds.SERVICE.name):
        selector = dig(service, "spec", "selector", default={})
        near = live.find(kinds.DEPLOYMENT, Ref.of(service).namespace)
        selected = [each for each in near if selects(selector, labels_of(template_of(each)))]
        if len(selected) == 1 and applier_of(selected[0]) == applier_of(service):
            yield Ref.of(selected[0])


def _application(live: Live, product: str, selection: Selection) -> Obj | None:
    """The Argo CD Application that renders this chart."""
    found = [app for app in find_if_served(live, APPLICATION) if _is_selected(app, product, selection)]
    if len(found) > 1:
        raise Refused(
            f"Several Applications render {product}: {some(map(Ref.of, found), 20)}.",
            "Choose one with --release NAME and -n NAMESPACE.",
        )
    return found[0] if found else None


def _is_selected(app: Obj, product: str, selection: Selection) -> bool:
    if (source := _source(app, product)) is None:
        return False
    if selection.release:
        is_named = selection.release in (name_of(app), dig(source, "helm", "releaseName"))
    else:
        is_named = product in f"{source.get('chart')}/{source.get('path')}/{source.get('repoURL')}".split("/")
    place = app["spec"].get("destination", {})
    is_here = place.get("server", "https://kubernetes.default.svc").startswith("https://kubernetes.default")
    is_local = is_here and place.get("name", "in-cluster") == "in-cluster"
    return is_named and is_local and selection.namespace in (None, place.get("namespace"))


def _source(app: Obj | None, product: str) -> Obj | None:
    return paths.at(app["spec"], at) if app and (at := source_in(app["spec"], product)) else None
