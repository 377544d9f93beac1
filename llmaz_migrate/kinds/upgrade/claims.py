"""A StatefulSet's claims, where its claim template asks for more. Kubernetes applies that only to new ones."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence

from llmaz_migrate.kinds.upgrade.immutable import Replaced
from llmaz_migrate.model import kinds
from llmaz_migrate.model.actions import Actions, amend
from llmaz_migrate.model.findings import Findings, warning
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, Ref, dig, name_of
from llmaz_migrate.model.quantities import quantity
from llmaz_migrate.model.words import some

_SIZE = ("spec", "resources", "requests", "storage")


class Claim(Frozen):
    ref: Ref
    size: str
    obstacle: str
    """Why it cannot be expanded, if it cannot."""

    @property
    def patch(self) -> Obj:
        return {"spec": {"resources": {"requests": {"storage": self.size}}}}

    def is_smaller(self, found: Obj) -> bool:
        return quantity(dig(found, *_SIZE)) < quantity(self.size)


def to_grow(live: Live, replaced: Replaced) -> Iterator[Claim]:
    before, after = (
        {name_of(each): dig(each, *_SIZE) for each in dig(side, "spec", "volumeClaimTemplates", default=[])}
        for side in (replaced.before, replaced.after)
    )
    for name, size in after.items():
        if not re.fullmatch(r"\d+(\.\d+)?([kMGTPE]|[KMGTPE]i)?", str(size)) or before.get(name) in (None, size):
            continue
        for found in live.find(kinds.VOLUME_CLAIM, replaced.ref.namespace):
            if re.fullmatch(rf"{re.escape(f'{name}-{replaced.ref.name}')}-\d+", name_of(found)):
                claim = Claim(ref=Ref.of(found), size=str(size), obstacle=_obstacle(live, found))
                yield from [claim] * claim.is_smaller(found)


def _obstacle(live: Live, claim: Obj) -> str:
    if dig(claim, "status", "phase") != "Bound":
        return "it is not bound"
    if not (name := dig(claim, "spec", "storageClassName")):
        return "it has no StorageClass"
    expands = dig(live.get(kinds.STORAGE_CLASS.ref(name)), "allowVolumeExpansion")
    return "" if expands else f"the StorageClass {name} does not allow volume expansion"


def check(claims: Sequence[Claim]) -> Findings:
    if stuck := [each for each in claims if each.obstacle]:
        first = stuck[0]
        patch = ["kubectl", "patch", "pvc", first.ref.name, "-n", first.ref.namespace, "-p", json.dumps(first.patch)]
        yield warning(
            "claim-not-expanded",
            f"Only new claims get the new size. {some(each.ref for each in stuck)} cannot grow: {first.obstacle}.",
            f"Copy the data to a larger volume. Or remove that cause, and expand each: {shlex.join(patch)}",
        )


def grow(claims: Sequence[Claim], live: Live) -> Actions:
    for claim in claims:
        if (found := live.get(claim.ref)) and claim.is_smaller(found):
            yield from amend(found, claim.patch, "as its StatefulSet's claim template asks")
