"""The Role and binding that go with a Lease."""

from collections.abc import Iterator, Sequence

from llmaz_migrate.model import marks
from llmaz_migrate.model.actions import Change, create, delete
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, annotations_of


def give(live: Live, grant: Sequence[Obj], lease: Ref) -> Iterator[Change]:
    for body in grant:
        if not live.get(Ref.of(body, lease.cluster)):
            yield create(body, f"the operator may hold the Lease {lease.name} here", lease.cluster)


def revoke(live: Live, grant: Sequence[Obj], lease: Ref) -> Iterator[Change]:
    for body in reversed(grant):
        found = live.get(Ref.of(body, lease.cluster))
        if found and annotations_of(found).get(marks.MADE_BY_RUN) == annotations_of(body)[marks.MADE_BY_RUN]:
            yield delete(found, "the Lease is no longer here", lease.cluster)
