"""What a run is about, and which release a user means."""

import shlex
from dataclasses import dataclass

from llmaz_migrate.model.objects import Ref

ReleaseName = tuple[str, str]  # with its namespace


@dataclass(frozen=True, slots=True)
class Subject:
    releases: tuple[ReleaseName, ...] = ()
    objects: frozenset[Ref] = frozenset()
    """Objects such as its Deployments, which relate runs that have no release."""
    shared: frozenset[str] = frozenset()
    """Cluster-scoped objects, such as CRDs, that another release may use too."""

    @property
    def claims(self) -> set[str]:
        releases = (f"release {namespace}/{name}" for name, namespace in self.releases)
        return {*releases, *map(str, self.objects), *self.shared}

    def has_history_of(self, other: "Subject") -> bool:
        """Whether both share a release or an object. An empty Subject is unknown, and so matches any."""
        unknown = not (self.claims and other.claims)
        return unknown or bool({*self.releases} & {*other.releases} or self.objects & other.objects)


@dataclass(frozen=True, slots=True)
class Selection:
    """--release and -n. With neither, every release."""

    release: str | None = None
    namespace: str | None = None

    def __bool__(self) -> bool:
        return bool(self.release or self.namespace)

    def __str__(self) -> str:
        named = f"the release {self.release}" if self.release else "a release"
        return named + (f" in {self.namespace}" if self.namespace else "")

    @staticmethod
    def of(subject: Subject) -> "Selection":
        return Selection(*subject.releases[0]) if subject.releases else Selection()

    @property
    def flags(self) -> str:
        words = (("--release", self.release), ("-n", self.namespace))
        return shlex.join(word for flag, value in words if value for word in (flag, value))

    def has(self, release: ReleaseName) -> bool:
        return self.release in (None, release[0]) and self.namespace in (None, release[1])

    def covers(self, subject: Subject) -> bool:
        if subject.releases:
            return any(map(self.has, subject.releases))
        return not self.release and self.namespace in (None, *(ref.namespace for ref in subject.objects))
