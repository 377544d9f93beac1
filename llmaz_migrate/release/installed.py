"""The release as it is installed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from llmaz_migrate.errors import Refused
from llmaz_migrate.gitops.applier import applier_of
from llmaz_migrate.gitops.declared import Declared
from llmaz_migrate.gitops.owners import owners_of
from llmaz_migrate.helm import manifest, records, releases, revisions
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.model import kinds
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref
from llmaz_migrate.model.subject import ReleaseName, Selection
from llmaz_migrate.release import baseline
from llmaz_migrate.release.manifest import Manifest


@dataclass(frozen=True)
class Installed:
    live: Live
    summary: releases.ReleaseSummary
    product: str  # the chart's name, by which it is found among a GitOps owner's sources
    release: ReleaseRef | None  # None where Helm has no record of it
    is_applied: bool = False  # by kubectl, Argo CD or Flux, in whose name the run applies the new objects
    known: Sequence[Obj] = ()  # live objects that belong to it, whatever a record says
    members: Sequence[Ref] | None = None  # all its objects, where a plan describes them
    is_client_side: bool = False  # by --server-side=false

    @staticmethod
    def by_helm(live: Live, product: str, selection: Selection) -> "Installed":
        summary = releases.chosen(live, product, selection.release, selection.namespace)
        if not (release := records.find_release(live, summary.name, summary.namespace)):
            raise Refused(
                f"The release Secrets of {summary} are in another namespace, and no readable HelmRelease names it.",
                "Under Flux, this needs permission to list helmreleases.helm.toolkit.fluxcd.io.",
            )
        return Installed(live, summary, product, release)

    @property
    def name(self) -> str:
        return self.summary.name

    @property
    def namespace(self) -> str:
        return self.summary.namespace

    @property
    def key(self) -> ReleaseName:
        return self.name, self.namespace

    @property
    def is_upgraded_by_run(self) -> bool:
        """False if the run only prepares the cluster for the owner's next sync."""
        return bool(self.release or self.is_applied)

    @cached_property
    def applier(self) -> tuple[str, bool]:
        """For a release with no record: its field manager, and whether that uses server-side apply."""
        return applier_of(self.managed[0])

    @property
    def is_server_side(self) -> bool:
        """Whether this run uses server-side apply. Under Flux, Helm is told not to."""
        if self.is_applied:
            return self.applier[1]
        return self.record.server_side and not (self.owner or self.is_client_side)

    @cached_property
    def history(self) -> list[records.Revision]:
        release = self.release
        return records.history(self.live, release) if release else []

    @cached_property
    def unfinished(self) -> list[records.Revision]:
        return revisions.unfinished(self.live, self.history)

    @cached_property
    def record(self) -> records.Record:
        """The release record that Helm upgrades from."""
        base = records.current_revision(self.history)
        return records.read(self.live, base)[1] if base else records.Record({})

    @cached_property
    def deployed(self) -> Manifest:
        return Manifest(self.live, manifest.parse(self.record.manifest), self.namespace)

    @cached_property
    def manifest(self) -> Manifest:
        """The deployed manifest, plus what failed revisions have left."""
        return Manifest(self.live, baseline.of(self.live, self.release) if self.release else (), self.namespace)

    @cached_property
    def managed(self) -> Sequence[Obj]:
        """Live objects whose labels and annotations show whether a GitOps tool owns the release."""
        refs = self.manifest.of_kind(kinds.DEPLOYMENT) or list(self.manifest.refs)[:3]
        return self.known or list(filter(None, map(self.live.get, refs)))

    @cached_property
    def owner(self) -> Declared | None:
        """The GitOps object whose values and patches the run must render with."""
        refs = [each.ref for each in owners_of(self.live, self.managed) if each.ref and self.is_upgraded_by_run]
        found = self.live.get(refs[0]) if refs else None
        return Declared(self.live, found, self.product) if found and "spec" in found else None
