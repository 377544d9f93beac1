"""The Snapshot of an upgrade with no Helm record. The live objects stand in for the record."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from operator import methodcaller

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import manifest, plain, records, releases
from llmaz_migrate.helm.capabilities import api_versions
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.hooks import Hook
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.releases import Installed
from llmaz_migrate.helm.templates import Rendering, capability_flags, render
from llmaz_migrate.kinds.move.moved_manifest import moved
from llmaz_migrate.kinds.move.survey import side_of
from llmaz_migrate.kinds.upgrade import passwords
from llmaz_migrate.kinds.upgrade.applied import pruning
from llmaz_migrate.kinds.upgrade.applied.earlier import Applied, applier_of, as_declared, images_in
from llmaz_migrate.kinds.upgrade.applied.traces import INSTANCE, Traces
from llmaz_migrate.kinds.upgrade.bundle_survey import BundleSurvey, release_name
from llmaz_migrate.kinds.upgrade.fates import Manifest, identity
from llmaz_migrate.kinds.upgrade.owner.change import source_in
from llmaz_migrate.kinds.upgrade.passwords import Passwords
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.kinds.upgrade.snapshot import NestedMove
from llmaz_migrate.kinds.upgrade.survey import UpgradeSurvey
from llmaz_migrate.model import bodies, kinds
from llmaz_migrate.model.addons import APPLICATION
from llmaz_migrate.model.live import Live, find_if_served
from llmaz_migrate.model.merge import says_no_more
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig, labels_of, name_of, parent_of
from llmaz_migrate.model.pods import selects, template_of
from llmaz_migrate.model.words import some
from llmaz_migrate.operators import gitops
from llmaz_migrate.operators.deployments import services_for
from llmaz_migrate.operators.leases import held_by
from llmaz_migrate.operators.product import chart_version
from llmaz_migrate.operators.references import callers
from llmaz_migrate.text import paths

_HOOKS = {"argocd.argoproj.io/hook", "helm.sh/hook"}
_KIN = ("app.kubernetes.io/part-of", "app.kubernetes.io/name")


class AppliedSurvey(UpgradeSurvey):
    @cached_property
    def release(self) -> None:
        return None

    @property
    def installs(self) -> bool:
        return True

    @cached_property
    def record(self) -> records.Record:
        text = "".join(each.text for each in self.recorded)
        how = "ssa" if self._applier[1] else "csa"
        return records.Record(self._with_values.release | {"manifest": text, "apply_method": how})

    @cached_property
    def recorded(self) -> tuple[Document, ...]:
        """Those that the new version has too, and those of the old one that are pruned."""
        objects = (obj for ref, obj in self._present.items() if ref not in self.not_pruned)
        return tuple(manifest.document_of(as_declared(obj, self._applier[0])) for obj in objects)

    @cached_property
    def not_pruned(self) -> dict[Ref, str]:
        """What the new version lacks and the owner would keep, each with the reason."""
        # A CRD or Namespace is never deleted, and must be known so that the run marks it.
        dropped = {
            ref: obj
            for ref, obj in self._present.items()
            if not self.rendered.same(ref) and ref.kind not in (kinds.CRD, kinds.NAMESPACE)
        }
        owner, superseded = self.declared.owner if self.declared else None, set(self._superseded(dropped))
        reasons = ((ref, pruning.obstacle(owner, obj, self._applier[0])) for ref, obj in dropped.items())
        return {ref: why for ref, why in reasons if why and ref not in superseded}

    @cached_property
    def _present(self) -> dict[Ref, Obj]:
        refs = {identity(ref): ref for ref in (*self._listed(), *self._behind_services(), *self.rendered.refs)}
        self.live.read_ahead(methodcaller("get", ref) for ref in refs.values())
        return {ref: obj for ref in refs.values() if self.live.serves(ref.kind) and (obj := self.live.get(ref))}

    def _superseded(self, dropped: dict[Ref, Obj]) -> Iterator[Ref]:
        """A controller that gets another name, and what calls it. Left, it would lead, or refuse requests."""
        behind = set(self._behind_services())
        for ref in (ref for ref in dropped if ref.kind == kinds.DEPLOYMENT):
            if ref in behind or self.rendered.heir(ref, self._present.get):
                services = services_for(self.live, dropped[ref])
                called_by = list(callers(self.live, ref.namespace, list(map(name_of, services))))
                if called_by or held_by(self.live, ref):
                    yield from (ref, *map(Ref.of, (*services, *called_by)))

    @cached_property
    def managed(self) -> list[Obj]:
        if objects := self.request.archive.objects:
            refs = Manifest(self.live, list(map(manifest.document_of, objects)), self.namespace).refs
            chosen = [ref for ref in refs if ref.kind in (kinds.DEPLOYMENT, kinds.SERVICE)] or list(refs)[:10]
            found = list(filter(None, map(self.live.get, chosen)))
        else:
            ours = self.live.find(kinds.DEPLOYMENT, self.namespace)
            app = self._application
            found = [
                each for each in ours if (gitops.lists(app, Ref.of(each)) if app else _instance(each) == self.name)
            ]
        if not found:
            raise Refused(
                f"Nothing of {self._product} was found in {self.namespace}, so there is nothing to upgrade.",
                "Check the context and -n. To install it, use kubectl or Helm.",
            )
        return found

    @property
    def name(self) -> str:
        named = dig(self._source, "helm", "releaseName") or dig(self._application, "metadata", "name")
        return str(named or self.release_name or self._product)

    @property
    def namespace(self) -> str:
        homes = (Ref.of(obj).namespace for obj in self.request.archive.objects if obj["kind"] == kinds.DEPLOYMENT.name)
        said = dig(self._application, "spec", "destination", "namespace") or self.request.namespace
        return str(said or next(filter(None, homes), "default"))

    @property
    def has_work(self) -> bool:
        old, new = self.installed, self.rendered
        return any(not new.same(ref) for ref in old.refs if ref.kind.name not in kinds.HOLD_DATA) or any(
            not (old.same(ref) and says_no_more(new.whole(ref), self.live.get(ref))) for ref in new.refs
        )

    def strays(self) -> list[Ref]:
        """Objects that look like the old version's, and are not shown to be."""
        kin = {(key, value) for each in self.managed for key, value in labels_of(each).items() if key in _KIN}
        served = (ref for ref in (*self.installed.refs, *self.rendered.refs) if self.live.serves(ref.kind))
        places = {(ref.kind, ref.namespace) for ref in served if ref.kind != kinds.NAMESPACE}
        found = (
            obj for kind, namespace in sorted(places) for obj in self.live.find(kind, namespace, metadata_only=True)
        )
        alike = (obj for obj in found if kin & labels_of(obj).items() and applier_of(obj) == self._applier)
        known = set(map(identity, self._present))
        return [Ref.of(obj) for obj in alike if not (identity(Ref.of(obj)) in known or parent_of(obj))]

    def applied(self, move: NestedMove | None) -> Applied:
        documents = list(self.recorded)
        if move:
            documents = [each for document in documents for each in moved(document, move.snapshot, self.namespace)]
        dropped = (ref for ref in self.installed.refs if not self.rendered.same(ref))
        pruned = filter(None, (self.live.get(ref) for ref in dropped if ref.kind.name not in kinds.HOLD_DATA))
        return Applied(
            pruned=tuple(map(bodies.declared, pruned)),
            manager=self._applier[0],
            server_side=self._applier[1],
            earlier=tuple(each.obj for each in documents),
            later=tuple(self.rendered.refs),
            images=tuple(image for each in self.rendering.documents for image in images_in(each.obj)),
            digest=self.request.archive.digest,
        )

    @cached_property
    def _applier(self) -> tuple[str, bool]:
        return applier_of(self.managed[0])

    @property
    def _with_values(self) -> records.Record:
        return records.Record({"config": self.owners_values or {}, "chart": {"metadata": {"name": self._product}}})

    @property
    def _was_under(self) -> paths.Path:
        return self.request.under

    @cached_property
    def _found(self) -> Installed:
        running = [*self.managed, *filter(None, map(self.live.get, self._selected_by(self.managed)))]
        labelled = (str(number) for each in running if (number := chart_version(each)))
        by_image = plain.product_in(running)[1]
        version = by_image if self.request.archive.objects else next(labelled, None)
        synced = dig(self._application, "status", "sync", "revision") if dig(self._source, "chart") else None
        return Installed(self.name, self.namespace, "deployed", self._product, version or synced or by_image, by_image)

    def _here(self, chart: Chart) -> Chart:
        chart = super()._here(chart)
        if self.request.archive.objects:
            return chart
        overlay = (chart.overlay or Overlay()).model_copy(update={"capabilities": self._capabilities})
        return chart.model_copy(update={"overlay": overlay})

    @cached_property
    def _capabilities(self) -> tuple[str, ...]:
        """As Argo CD gives them to `helm template`: the Application's own, or else the cluster's."""
        given = self.declared.helm if self.declared else {}
        version = given.get("kubeVersion") or re.split("[-+]", self.live.server_version())[0].removeprefix("v")
        return capability_flags(version, given.get("apiVersions") or sorted(api_versions(self.live.served_kinds())))

    def _rendered(self, chart: Chart) -> Rendering:
        rendering = super()._rendered(chart).as_applied()
        if not (self.declared and self.declared.ref.kind == APPLICATION):
            return rendering
        hooks = [each for each in rendering.documents if _HOOKS & annotations_of(each.obj).keys()]
        rest = tuple(each for each in rendering.documents if each not in hooks)
        return replace(rendering, documents=rest, hooks=(*rendering.hooks, *(Hook(each.obj, ()) for each in hooks)))

    def _passwords(self) -> Passwords:
        traces = Traces(self.live, self.name, self.managed, tuple(self._listed()), self._with_lookup)
        return passwords.find(self.twice(), self.manifest(()), self._with_values, False, traces)

    def _with_lookup(self) -> Manifest | None:
        overlay = self._asked.overlay and self._asked.overlay.model_copy(update={"capabilities": ()})
        chart = self._asked.model_copy(update={"overlay": overlay})
        for as_install in (False, True):  # some charts refuse an upgrade that is not given their passwords
            with suppress(BadInput):
                return self.manifest(render(self.helm, self.request.archive, chart, as_install=as_install).documents)
        return None

    def _listed(self) -> Iterator[Ref]:
        """An owner may hold other software too, unless this chart is its one source."""
        if not (declared := self.declared):
            return
        alone = declared.source and not (self.request.archive.objects or declared.owner["spec"].get("sources", [])[1:])
        for ref in (ref for ref in declared.inventory if self.live.serves(ref.kind)):
            if alone or self._product in map(labels_of(self.live.get(ref) or {}).get, _KIN):
                yield ref

    def _behind_services(self) -> Iterator[Ref]:
        services = (self.live.get(ref) for ref in self.rendered.refs if ref.kind == kinds.SERVICE)
        return self._selected_by(filter(None, services))

    def _selected_by(self, objects: Iterable[Obj]) -> Iterator[Ref]:
        """The one Deployment, applied in the same way, that each Service leads to."""
        for service in (each for each in objects if each["kind"] == kinds.SERVICE.name):
            selector, near = (
                dig(service, "spec", "selector", default={}),
                self.live.find(kinds.DEPLOYMENT, Ref.of(service).namespace),
            )
            behind = [each for each in near if selects(selector, labels_of(template_of(each)))]
            if len(behind) == 1 and applier_of(behind[0]) == applier_of(service):
                yield Ref.of(behind[0])

    @cached_property
    def _application(self) -> Obj | None:
        """The one that renders this chart."""
        every = [] if self.request.archive.objects else find_if_served(self.live, APPLICATION)
        found = [app for app in every if self._is_meant(app)]
        if len(found) > 1:
            raise Refused(
                f"Several Applications render {self._product}: {some(map(Ref.of, found), 20)}.",
                "Choose one with --release NAME and -n NAMESPACE.",
            )
        return found[0] if found else None

    def _is_meant(self, app: Obj) -> bool:
        at, place = source_in(app["spec"], self._product), app["spec"].get("destination", {})
        source = paths.at(app["spec"], at) if at else {}
        named = self.release_name in (name_of(app), dig(source, "helm", "releaseName")) and self.release_name
        chosen = named or (
            not self.release_name
            and self._product in f"{source.get('chart')}/{source.get('path')}/{source.get('repoURL')}".split("/")
        )
        here = place.get("server", "https://kubernetes.default.svc").startswith("https://kubernetes.default")
        local = here and place.get("name", "in-cluster") == "in-cluster"
        return bool(at and chosen and local and self.request.namespace in (None, place.get("namespace")))

    @property
    def _source(self) -> Obj | None:
        app = self._application
        return paths.at(app["spec"], at) if app and (at := source_in(app["spec"], self._product)) else None


class AppliedBundleSurvey(AppliedSurvey, BundleSurvey):
    """Found by its controller, as with a record."""

    @cached_property
    def managed(self) -> list[Obj]:
        return list(filter(None, (self.controller, self.operator)))

    @property
    def name(self) -> str:
        return str(dig(self.declared and self.declared.helm, "releaseName") or release_name(self.controller))

    @property
    def namespace(self) -> str:
        return Ref.of(self.controller).namespace

    def _behind_services(self) -> Iterator[Ref]:
        """The operator's own, which the chart may render under other names or elsewhere."""
        side = side_of(self.live, self.move_plan.operator, self.operator) if self.operator else None
        own = (each.ref for each in side.members if not each.stays) if side else ()
        return iter((Ref.of(self.controller), *own))

    def _superseded(self, dropped: dict[Ref, Obj]) -> Iterator[Ref]:
        yield from self._behind_services()
        yield from super()._superseded(dropped)


def _instance(deployment: Obj) -> str | None:
    return labels_of(deployment).get(INSTANCE)


def surveyed(live: Live, helm: Helm, request: Request, release: str | None) -> UpgradeSurvey:
    """By Helm's record where there is one."""
    plain_kind, applied_kind = (
        (BundleSurvey, AppliedBundleSurvey) if request.plan.operator else (UpgradeSurvey, AppliedSurvey)
    )
    by_record = plain_kind(live, helm, request, release)
    if not request.archive.objects and not (request.apply_objects and not _has_record(by_record)):
        return by_record
    return applied_kind(live, helm, request, release)


def _has_record(survey: UpgradeSurvey) -> bool:
    if isinstance(survey, BundleSurvey):
        return bool(survey.release)
    found = releases.every(survey.live, survey.release_name, survey.request.namespace)
    return any(survey.release_name or each.chart == survey.request.plan.release.product for each in found)
