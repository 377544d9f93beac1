"""The part of a saved plan that only an upgrade has: its chart, its options, its values and its flags."""

import base64
import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from pydantic import ValidationError

from llmaz_migrate.errors import BadInput, Refused
from llmaz_migrate.helm import flags, records
from llmaz_migrate.helm.chart import Chart
from llmaz_migrate.helm.records import ReleaseRef
from llmaz_migrate.kinds.upgrade.chart_plans import ChartPlans
from llmaz_migrate.kinds.upgrade.request import Request
from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Obj, dig
from llmaz_migrate.model.options import UpgradeOptions
from llmaz_migrate.release.desired import Desired

_DECISIVE = {"route", "no_rollback", "restarts", "before"}


class _Saved(Frozen):
    chart: str
    version: str
    digest: str
    """Of the chart's files."""
    name: str
    release: ReleaseRef | None
    sealed: str
    """The values and Helm's flags, encrypted."""
    plans: str = ""
    """A digest of the release plans for a chart that bundles no operator."""
    options: UpgradeOptions
    """In the file, these are top-level fields."""


class _Private(Frozen):
    chart: Chart
    outside: str
    """A digest of the input that is not saved: --set-file, and a post-renderer's output."""


def of(request: Request, desired: Desired) -> Obj:
    chart, live, release = request.chart, desired.installed.live, desired.installed.release
    if not release and (chart.values or chart.flags or chart.shown != chart.reference):
        raise BadInput(
            "Values and Helm's flags are encrypted with a key from the release Secret, and this release has none.",
            "Leave out --out.",
        )
    private = _Private(chart=chart, outside=_outside(desired)).model_dump_json()
    saved = _Saved(
        chart=chart.shown,
        version=chart.version,
        digest=request.archive.digest,
        name=desired.installed.name,
        release=release,
        sealed=_cipher(live, release).encrypt(private.encode()).decode() if release else "",
        plans=_plans(request),
        options=request.options,
    )
    return saved.model_dump(mode="json", exclude={"options"}) | asdict(request.options)


def reopened(stored: Obj, live: Live, fetch: Callable[[Chart, UpgradeOptions], Request], again: str) -> Request:
    """Refuses, with the remedy `again`, if the saved plan is stale."""
    own = {key: value for key, value in stored.items() if key in _Saved.model_fields}
    try:
        saved = _Saved.model_validate(own | {"options": {key: stored[key] for key in stored.keys() - own.keys()}})
    except ValidationError:
        raise BadInput("The saved plan was edited, or a newer llmaz-migrate wrote it.", again) from None
    private, options = _Private(chart=Chart(reference=saved.chart, version=saved.version), outside=""), saved.options
    if release := saved.release:
        options = replace(options, namespace=release.namespace)
        try:
            private = _Private.model_validate_json(_cipher(live, release).decrypt(saved.sealed.encode()))
        except InvalidToken:
            raise Refused(
                f"The saved plan is stale: the release {release.name} has changed since revision {release.revision}.",
                f"See whether it has been applied already: llmaz-migrate status\n{again}",
            ) from None
    request = fetch(private.chart, options)
    if request.archive.digest != saved.digest:
        raise Refused(f"The saved plan is stale: the chart {saved.chart} has changed.", again)
    if saved.plans != _plans(request):
        raise Refused(
            f"The saved plan is stale: it was made with other release plans for {request.product}.",
            f"{again}\nIf it was saved with --plans, give the same folder instead.",
        )
    return replace(request, as_saved=(private.outside, again))


def require_same(request: Request, desired: Desired) -> None:
    digest, again = request.as_saved or ("", "")
    if digest and _outside(desired) != digest:
        raise Refused("The saved plan is stale: the post-renderer or a file of --set-file gives another result.", again)


def _cipher(live: Live, release: ReleaseRef) -> Fernet:
    """The key is derived from the release record. Whoever can read that can read the release's values anyway."""
    history = records.history(live, release)
    holder = next((live.get(each.ref) for each in history if each.number == release.revision), None)
    material = f"{dig(holder, 'metadata', 'uid')}\n{dig(holder, 'data', 'release')}"
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(material.encode()).digest()))


def _outside(desired: Desired) -> str:
    """Of a post-renderer's output, the digest leaves out Secrets and whatever else the chart generates."""
    given, digest = desired.requested.flags, hashlib.sha256()
    for path in flags.files_set(given):
        digest.update(Path(path).read_bytes())
    if flags.post_renderer(given):
        twice = ([each.obj for each in rendering.documents] for rendering in desired.twice())
        both = ([obj for obj in objects if obj["kind"] != kinds.SECRET.name] for objects in twice)
        digest.update(json.dumps(_steady(*both), default=str).encode())
    return digest.hexdigest()


def _plans(request: Request) -> str:
    plans = [plan for plan in request.plans if plan.number <= request.plan.number and not plan.operator]
    text = "".join(plan.model_dump_json(exclude_defaults=True) for plan in plans)
    # Not where the chart is, nor how far it was reviewed: those change nothing that the user approved.
    product = ChartPlans.of(request.archive.chart.metadata).product
    rules = product.model_dump(mode="json", include=_DECISIVE, exclude_defaults=True) if product else {}
    text += json.dumps(rules) if rules else ""
    return text and hashlib.sha256(text.encode()).hexdigest()


def _steady(one: Any, other: Any) -> Any:
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _steady(inner, other.get(key)) for key, inner in one.items()}
    if isinstance(one, list) and isinstance(other, list):
        return list(map(_steady, one, other))
    return one if one == other else None
