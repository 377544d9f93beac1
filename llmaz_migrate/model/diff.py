"""What an upgrade changes. Nothing in it is secret."""

from dataclasses import dataclass
from typing import Literal

from llmaz_migrate.model.objects import Ref


@dataclass(frozen=True, slots=True)
class ImageChange:
    object: Ref
    container: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True)
class ValueChange:
    key: str
    source: Literal["value", "default"]
    before: str | None  # as YAML; None where it is not set
    after: str | None


@dataclass(frozen=True, slots=True)
class ObjectChange:
    object: Ref
    verb: str  # create, change, delete, or keep: it leaves the release, but is not deleted
    was: Ref | None  # its predecessor, if that has another name or namespace
    lines: tuple[str, ...]  # each begins with "+", "-" or a space
    schema: tuple[str, ...] = ()  # of a CRD: what changes in its versions, in words


@dataclass(frozen=True, slots=True)
class RbacChange:
    object: Ref  # a role or a binding
    added: tuple[str, ...]
    removed: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Diff:
    images: tuple[ImageChange, ...]
    values: tuple[ValueChange, ...]
    objects: tuple[ObjectChange, ...]
    rbac: tuple[RbacChange, ...] = ()
