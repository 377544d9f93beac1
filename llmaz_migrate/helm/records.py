"""Helm's release records: one Secret or ConfigMap a revision, holding gzipped JSON."""

import base64
import gzip
import json
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache

from llmaz_migrate.errors import MigrateError
from llmaz_migrate.helm import storage
from llmaz_migrate.helm.storage import Driver
from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Deferred
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.kinds import SECRET
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, Ref, annotations_of, dig, labels_of

SECRET_LIMIT = 1024 * 1024  # a ConfigMap has the same
# Names the run while Helm works on a revision, before that has our description. Helm copies labels to later
# revisions, so the label is removed as soon as Helm has exited.
RUN_LABEL = "llmaz-migrate-run"
INSTALL = "install-"  # begins that label for an install, which has no run


class ReleaseRef(Frozen):
    """The Helm release that owns the operator, and its deployed revision when the run began."""

    name: str
    namespace: str
    revision: int
    driver: Driver = "secret"
    """The storage driver. It is stored, since the shell that resumes may have another HELM_DRIVER."""


@dataclass(frozen=True)
class Record(Deferred):
    release: Obj

    @property
    def manifest(self) -> str:
        return str(self.release.get("manifest", ""))

    @property
    def chart_metadata(self) -> Obj:
        return dict(dig(self.release, "chart", "metadata", default={}))

    @property
    def description(self) -> str:
        return str(dig(self.release, "info", "description", default=""))

    @property
    def server_side(self) -> bool:
        """Whether Helm 4 manages this release by server-side apply."""
        return self.release.get("apply_method") == "ssa"

    @cached_property
    def packed(self) -> bytes:
        """The bytes that count against a Secret's limit. The best compression is used only if it is needed."""
        plain = json.dumps(self.release, separators=(",", ":")).encode()
        packed = base64.b64encode(gzip.compress(plain, 6, mtime=0))
        return packed if len(packed) <= SECRET_LIMIT else base64.b64encode(gzip.compress(plain, 9, mtime=0))

    def text(self, kind: Kind = SECRET) -> str:
        """Helm stores the same text in both kinds. The API puts a Secret's data in base64 once more."""
        return (base64.b64encode(self.packed) if kind == SECRET else self.packed).decode()


@dataclass(frozen=True, slots=True)
class Revision:
    """What a record's labels say, which is much cheaper to read than the record."""

    ref: Ref
    number: int
    status: str
    created: str
    begun_by: str  # the run that RUN_LABEL names

    @property
    def pending(self) -> bool:
        return self.status.startswith("pending") or self.status == "uninstalling"

    @property
    def is_interrupted_install(self) -> bool:
        """Whether an install of ours has left it. Only the lock shows whether that install is still running."""
        return self.begun_by.startswith(INSTALL) and self.status in ("pending-install", "uninstalling", "failed")


def owner_of(obj: Obj) -> tuple[str, str] | None:
    """The name and namespace of the release, from the annotations of `obj`."""
    annotations = annotations_of(obj)
    name, namespace = annotations.get(marks.RELEASE_NAME), annotations.get(marks.RELEASE_NAMESPACE)
    return (name, namespace) if name and namespace else None


def ownership_metadata(name: str, namespace: str) -> Obj:
    annotations = {marks.RELEASE_NAME: name, marks.RELEASE_NAMESPACE: namespace}
    return {"metadata": {"labels": {marks.MANAGED_BY: "Helm"}, "annotations": annotations}}


def history(live: Live, release: ReleaseRef) -> list[Revision]:
    """A release's revisions, oldest first."""
    return find_history(live, release.name, release.namespace, release.driver)


def find_history(live: Live, name: str, namespace: str, driver: Driver | None = None) -> list[Revision]:
    """The history of the release of that name. Without a driver, both Secrets and ConfigMaps are searched."""
    own = (stub for stub in storage.stubs(live, name, namespace, driver) if labels_of(stub).get("name") == name)
    return sorted(filter(None, map(revision_of, own)), key=lambda revision: revision.number)


def revision_of(stub: Obj) -> Revision | None:
    labels, created = labels_of(stub), stub["metadata"].get("creationTimestamp", "")
    if not (labels.get("name") and labels.get("version", "").isdigit()):
        return None
    return Revision(Ref.of(stub), int(labels["version"]), labels.get("status", ""), created, labels.get(RUN_LABEL, ""))


def find_release(live: Live, name: str, namespace: str) -> ReleaseRef | None:
    """The release with its newest revision. None if it has no release record."""
    if not (revisions := find_history(live, name, namespace)):
        return None
    latest = revisions[-1]
    return ReleaseRef(name=name, namespace=namespace, revision=latest.number, driver=storage.driver_of(latest.ref.kind))


def deployed(revisions: list[Revision]) -> Revision | None:
    """The newest deployed revision. A newer one may have failed."""
    return next((revision for revision in reversed(revisions) if revision.status == "deployed"), None)


def deployed_as_of(revisions: list[Revision], number: int) -> Revision | None:
    """The revision that was deployed when `number` was the newest. If none ever was, the newest up to `number`."""
    earlier = [revision for revision in reversed(revisions) if revision.number <= number]
    once_deployed = (each for each in earlier if each.status in ("deployed", "superseded"))
    return next(once_deployed, earlier[0] if earlier else None)


def current_revision(revisions: list[Revision]) -> Revision | None:
    """The deployed revision, or else the last superseded one: a Helm killed between its last two writes leaves none."""
    return deployed(revisions) or (deployed_as_of(revisions, revisions[-1].number) if revisions else None)


def read(live: Live, revision: Revision) -> tuple[Obj, Record]:
    holder = live.get(revision.ref)
    return holder or {}, record_in(holder, revision.ref)


def record_in(holder: Obj | None, ref: Ref) -> Record:
    stored = dig(holder, "data", "release")
    try:
        return stored if isinstance(stored, Record) else _unpack(stored, ref.kind)
    except (TypeError, ValueError, OSError, EOFError, zlib.error):
        raise MigrateError(
            f"The release {ref} is missing or cannot be read.", "Check the release with: helm history"
        ) from None


def deployed_record(live: Live, name: str, namespace: str, driver: Driver | None = None) -> Record | None:
    revision = deployed(find_history(live, name, namespace, driver))
    return read(live, revision)[1] if revision else None


@lru_cache(maxsize=6)
def _unpack(stored: str, kind: Kind) -> Record:
    packed = base64.b64decode(base64.b64decode(stored) if kind == SECRET else stored)
    return Record(json.loads(gzip.decompress(packed) if packed.startswith(b"\x1f\x8b") else packed))


def release_of(live: Live, deployment: Obj) -> ReleaseRef | None:
    """The release that an object belongs to. None also if it has Helm's annotations but no record, as under Argo CD."""
    owner = owner_of(deployment)
    return find_release(live, *owner) if owner else None
