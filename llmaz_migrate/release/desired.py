"""The release as the new chart renders it, with the values and flags that the install will use."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from llmaz_migrate.errors import BadInput
from llmaz_migrate.gitops import flux_version
from llmaz_migrate.helm import flags, pins, records
from llmaz_migrate.helm.chart import Archive, Chart
from llmaz_migrate.helm.hooks import Hook
from llmaz_migrate.helm.manifest import Document
from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.helm.program import Helm
from llmaz_migrate.helm.templates import Rendering, api_versions, capability_flags, render, render_with_new_crds
from llmaz_migrate.model import kinds
from llmaz_migrate.model.kinds import APPLICATION
from llmaz_migrate.model.objects import Obj, Ref, annotations_of, dig
from llmaz_migrate.model.workloads import ROLLING
from llmaz_migrate.release import applied
from llmaz_migrate.release.hooks import UpgradeHooks
from llmaz_migrate.release.installed import Installed
from llmaz_migrate.release.manifest import Manifest
from llmaz_migrate.release.passwords import search
from llmaz_migrate.release.passwords.search import Passwords
from llmaz_migrate.release.passwords.traces import Traces
from llmaz_migrate.values import reuse
from llmaz_migrate.values.release_values import ReleaseValues, ValueRules

_ARGO_HOOKS = {"argocd.argoproj.io/hook", "helm.sh/hook"}
_ANY_DIGEST = f"sha256:{'f' * 64}"


@dataclass(frozen=True)
class Desired:
    installed: Installed
    helm: Helm
    archive: Archive
    requested: Chart
    rules: ValueRules

    @cached_property
    def unread_files(self) -> list[str]:
        """The owner's values files that the chart lacks. The user's first files take their place, in order."""
        return self.installed.owner.unread(self.archive.chart.files) if self.installed.owner else []

    @cached_property
    def owners_values(self) -> Obj | None:
        given = {name: text.encode() for name, text in zip(self.unread_files, self.requested.values, strict=False)}
        return self.installed.owner.values({**self.archive.chart.files, **given}) if self.installed.owner else None

    @property
    def values_before(self) -> Obj:
        return (self.installed.record if self.installed.release else self._declared).release.get("config") or {}

    @cached_property
    def values(self) -> ReleaseValues:
        own = self.requested.model_copy(update={"values": self.requested.values[len(self.unread_files) :]})
        owner = self.installed.owner
        own, record = reuse.as_helm(own, self._declared) if own.as_helm else (own, self._declared)
        return ReleaseValues(own, self.archive.chart, self.rules, record, owner.flags if owner else None)

    @cached_property
    def chart(self) -> Chart:
        return self._asked.model_copy(update={"pins": self.passwords.pins})

    @cached_property
    def rendering(self) -> Rendering:
        documents = pins.pinned(self._unpinned.documents, self.passwords.pins, self.installed.namespace)
        return replace(self._unpinned, documents=tuple(documents))

    @cached_property
    def manifest(self) -> Manifest:
        return self._manifest(self.rendering.documents)

    @cached_property
    def carried_over_rendering(self) -> Rendering:
        """The rendering with the release's values alone, and no values or post-renderer given to this upgrade."""
        chart = self._placed(self.values.carried_over())
        return self.rendering if chart == self._asked else self._rendered(chart)

    @cached_property
    def carried_over(self) -> Manifest:
        return self._manifest(self.carried_over_rendering.documents)

    def with_values(self, text: str) -> Manifest:
        chart = self.chart.model_copy(update={"values": (*self.chart.values, text)})
        return self._manifest(self._rendered(chart).documents)

    def twice(self) -> tuple[Rendering, Rendering]:
        """Two renderings. Whatever differs between them is generated."""
        return self._unpinned, self._rendered(self._asked)

    @cached_property
    def digest(self) -> str:
        """The chart's digest in the owner's OCIRepository. Empty if there is none, or it is unknown."""
        owner = self.installed.owner
        return flux_version.digest_of(owner, self.helm, self.requested) if owner else ""

    @property
    def lacks_digest(self) -> bool:
        return bool(self.installed.owner and self.installed.owner.oci_repository and not self.digest)

    @cached_property
    def rolled_by_digest(self) -> list[Ref]:
        """The workloads whose pod template depends on the digest, where that is unknown."""
        if not self.lacks_digest:
            return []
        other = self._manifest(self._rendered(self._placed(self._asked, _ANY_DIGEST)).documents)
        one, again = (self._manifest(each.documents) for each in self.twice())

        def differs(ref: Ref, manifest: Manifest) -> bool:
            return bool(dig(one.obj(ref), "spec", "template") != dig(manifest.obj(ref), "spec", "template"))

        return [ref for ref in one.of_kind(*ROLLING) if differs(ref, other) and not differs(ref, again)]

    @cached_property
    def passwords(self) -> Passwords:
        installed = self.installed
        if not (installed.is_upgraded_by_run and search.may_generate(self.archive.chart, self._asked)):
            return Passwords()
        if installed.release:
            return search.find(self.twice(), installed.manifest, installed.record, self._runs_hooks)
        inventory = tuple(applied.inventory(installed, self.archive))
        traces = Traces(installed.live, installed.name, installed.managed, inventory, self._with_lookup)
        return search.find(self.twice(), installed.manifest, self._declared, False, traces)

    @cached_property
    def hooks(self) -> UpgradeHooks | None:
        """None if Helm will run no hooks."""
        installed, as_install = self.installed, partial(render, self.helm, self.archive, self.chart, as_install=True)
        hooks = UpgradeHooks(installed.live, self.rendering, as_install, installed.name, installed.namespace)
        return hooks if installed.release and self._runs_hooks else None

    @property
    def _runs_hooks(self) -> bool:
        return not flags.is_on(self._asked.flags, "--no-hooks")

    @cached_property
    def _declared(self) -> records.Record:
        """The release record, with the values that a GitOps owner declares in place of the installed ones."""
        record, values = self.installed.record, self.owners_values
        return record if values is None else records.Record(record.release | {"config": values})

    @cached_property
    def _asked(self) -> Chart:
        return self._placed(self.values.chart())

    @cached_property
    def _unpinned(self) -> Rendering:
        self.installed.live.read_ahead([lambda ahead: ahead.find(kinds.CRD)])  # while Helm renders
        return self._rendered(self._asked)

    def _manifest(self, documents: Sequence[Document]) -> Manifest:
        return Manifest(self.installed.live, documents, self.installed.namespace)

    def _placed(self, chart: Chart, digest: str = "") -> Chart:
        installed = self.installed
        overlay = installed.owner.overlay(installed.managed[0]) if installed.owner else None
        if overlay and installed.owner:
            version = flux_version.rendered(installed.owner, chart.version, digest or self.digest)
            overlay = overlay.model_copy(update={"chart_version": "" if version == chart.version else version})
        if installed.is_applied and not self.archive.objects:
            overlay = (overlay or Overlay()).model_copy(update={"capabilities": self._capabilities})
        place = {"release": installed.name, "namespace": installed.namespace}
        return chart.model_copy(update={**place, "overlay": overlay})

    @cached_property
    def _capabilities(self) -> tuple[str, ...]:
        """The flags that Argo CD gives `helm template`: from the Application, or else from the cluster."""
        live, given = self.installed.live, self.installed.owner.helm if self.installed.owner else {}
        version = given.get("kubeVersion") or re.split("[-+]", live.server_version())[0].removeprefix("v")
        return capability_flags(version, given.get("apiVersions") or sorted(api_versions(live.served_kinds())))

    def _rendered(self, chart: Chart) -> Rendering:
        installed = self.installed
        if release := installed.release:
            # The run first writes a deployed revision if there is none, and a temporary one for what failed ones left.
            ours = (not records.deployed(installed.history)) + (installed.manifest != installed.deployed)
            return render_with_new_crds(installed.live, self.helm, self.archive, chart, release.revision + ours + 1)
        rendering = render(self.helm, self.archive, chart)
        if not installed.is_applied:
            return rendering
        is_argos = installed.owner and installed.owner.ref.kind == APPLICATION
        return _with_argo_hooks(rendering.as_applied()) if is_argos else rendering.as_applied()

    def _with_lookup(self) -> Manifest | None:
        overlay = self._asked.overlay and self._asked.overlay.model_copy(update={"capabilities": ()})
        chart = self._asked.model_copy(update={"overlay": overlay})
        for as_install in (False, True):  # some charts refuse an upgrade that is not given their passwords
            with suppress(BadInput):
                return self._manifest(render(self.helm, self.archive, chart, as_install=as_install).documents)
        return None


def _with_argo_hooks(rendering: Rendering) -> Rendering:
    hooks = [each for each in rendering.documents if _ARGO_HOOKS & annotations_of(each.obj).keys()]
    rest = tuple(each for each in rendering.documents if each not in hooks)
    return replace(rendering, documents=rest, hooks=(*rendering.hooks, *(Hook(each.obj, ()) for each in hooks)))
