"""The passwords that a chart generates in each rendering, and the pins that keep their live values.

Whatever differs between two renderings is generated. Certificates and keys are renewed or kept, as under Helm.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from llmaz_migrate.helm.chart import Chart, ChartFiles
from llmaz_migrate.helm.hooks import Hook
from llmaz_migrate.helm.pins import PEM, Pin, decoded, encoded
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.redaction import is_sensitive
from llmaz_migrate.model.workloads import ROLLING
from llmaz_migrate.release.manifest import Manifest, in_namespace
from llmaz_migrate.release.passwords.texts import (
    Substitutions,
    blanked,
    forms,
    holds_any,
    shown_in,
    with_certificates_of,
    with_renewed,
)
from llmaz_migrate.release.passwords.traces import Traces
from llmaz_migrate.text import random_parts
from llmaz_migrate.text.paths import Path

_GENERATES = re.compile(rb"\b(?:rand[A-Z]|uuidv4|shuffle|gen[CPS]|now\b|encryptAES)")
_CHECKSUM = re.compile(r"checksum|digest|(?:config|secret)s?[-_.]?(?:hash|sha)", re.IGNORECASE)
_NO_PASSWORD = re.compile(r"(?:user|name|login|host|port|database|e?mail)$", re.IGNORECASE)
_FORCES_ROLLOUT = re.compile(r"(?:^|[-_.])(?:roll(?:me|out)?|restart|(?:re)?deploy|nonce)(?:$|[-_.])", re.IGNORECASE)


@dataclass(frozen=True)
class Passwords:
    pins: tuple[Pin, ...] = ()
    rollback_pins: tuple[Pin, ...] = ()
    """For a rollback: the live passwords that the release record lacks."""
    kept_in: tuple[Ref, ...] = ()
    unkept: tuple[str, ...] = ()
    """Each field that cannot keep its password, and why."""
    were_fixed: tuple[str, ...] = ()
    """The fields whose password is a literal in the installed chart."""
    texts: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class Text:
    """A string field of an object. A Secret's data is decoded."""

    ref: Ref
    path: Path
    place: Path  # the path with list items by name, which is stable across versions
    value: str = field(repr=False)

    @property
    def name(self) -> str:
        """The key, or the name of the environment variable."""
        return str(self.place[-2] if self.place[-1] == "value" or isinstance(self.place[-1], int) else self.place[-1])

    @property
    def is_secret(self) -> bool:
        return self.ref.kind == kinds.SECRET and self.path[0] == "data"

    @property
    def is_checksum(self) -> bool:
        named = _CHECKSUM.search(self.name) or ("metadata" in self.path and len(self.value) >= 32)
        return bool(named and not self.is_secret and re.fullmatch("[0-9a-f]{8,}", self.value))

    @property
    def may_be_password(self) -> bool:
        for_rollout = _FORCES_ROLLOUT.search(self.name) and not is_sensitive(self.name)
        return self.is_secret or not (for_rollout or self.is_checksum or "metadata" in self.path)

    def __str__(self) -> str:
        return f"{self.name} of {self.ref}"


def may_generate(files: ChartFiles, chart: Chart) -> bool:
    """Saves most charts a second rendering. Values count too, since `tpl` renders them."""
    own = (content for path, content in files.files.items() if not path.startswith(("crds/", "charts/", "README")))
    given = repr((chart.values, chart.flags)).encode()
    in_subcharts = (may_generate(each, chart) for each in files.subcharts.values())
    return any(map(_GENERATES.search, (*own, given))) or any(in_subcharts)


def find(
    renderings: tuple[Rendering, Rendering],
    old: Manifest,
    record: Record,
    runs_hooks: bool,
    traces: Traces | None = None,
) -> Passwords:
    """`old` is the manifest of the release record. With no record it is empty, and `traces` replace it."""
    one, other = (replace(old, documents=each.documents) for each in renderings)
    hooks = [[hook for hook in each.hooks if hook.on_upgrade and runs_hooks] for each in renderings]
    return _Search(one, other, old, _Literals(record), traces).result(*hooks)


def texts_of(obj: Obj | None) -> dict[Path, Text]:
    """The object's string fields, by `Text.place`."""
    if not obj:
        return {}
    ref = Ref.of(obj)
    if ref.kind == kinds.SECRET:
        data = {key: decoded(str(each or "")) for key, each in dig(obj, "data", default={}).items()}
        obj = obj | {"data": data | dig(obj, "stringData", default={}), "stringData": None}
    return {place: Text(ref, path, place, value) for path, place, value in _strings(obj, (), ())}


class _Literals:
    """The strings that the installed chart or the release's values contain literally."""

    def __init__(self, record: Record) -> None:
        chart = record.release.get("chart") or {}
        templates = (decoded(each.get("data") or "") for each in chart.get("templates") or ())
        self._own = "\n".join([json.dumps(chart.get("values"), ensure_ascii=False), *templates])
        self._given = json.dumps(record.release.get("config"), ensure_ascii=False)

    def is_fixed(self, text: str) -> bool:
        """Whether the chart contains it, and the user's values do not."""
        return len(text) > 2 and self._has(self._own, text) and not self._has(self._given, text)

    def anywhere(self, text: str) -> bool:
        return self._has(self._own, text) or self._has(self._given, text)

    @staticmethod
    def _has(source: str, text: str) -> bool:
        return any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", source) for each in (text, encoded(text)))


class _Search:
    def __init__(
        self, one: Manifest, other: Manifest, old: Manifest, literals: _Literals, traces: Traces | None
    ) -> None:
        self._one, self._old, self._live, self._known = one, old, one.cluster, Substitutions()
        self._literals, self._is_fixed, self._traces = literals, literals.is_fixed, traces
        self._passwords: list[str] = []  # the live ones
        self._named_at_random = [ref for ref in one.refs if not other.same(ref)]
        self._before = {successor: ref for ref in old.refs if (successor := one.successor(ref, old.same))}
        self._found: dict[Ref, dict[Path, Text]] = {}
        self._own: dict[Text, str] = {}  # an unchanged field keeps its own live value, whatever the others have
        self._unkept: list[str] = []
        self._were_fixed: list[str] = []
        random = (ref for ref in one.refs if other.same(ref) and one.refs[ref].obj != other.refs[ref].obj)
        self._generated = {text: twin for ref in random for text, twin in _differing(one.obj(ref), other.obj(ref))}

    def result(self, hooks: Sequence[Hook], second: Sequence[Hook]) -> Passwords:
        self._learn()
        known, unpinnable = self._known, self._unpinnable(hooks)
        for where, content in unpinnable.items():
            if holds_any(content, known.kept):
                self._unkept.append(f"{where} would get another value of a password that the release keeps")
        self._unkept += self._replaced_by(hooks, second)
        # A new value that is also in an unpinnable object must come from Helm's own rendering.
        loose = [value for value in known.new if any(holds_any(each, [value]) for each in unpinnable.values())]
        held, keeping = {}, {*self._own}
        for text in self._generated:
            value = known.rehashed(self._own.get(text) or known.applied_to(text.value), self._previous(text) or "")
            keeping |= {text} if value != text.value else set()
            if holds_any(text.value, loose) or self._names_one_at_random(text.value):
                self._unkept += [f"{text} also contains a value that must be generated again"] * (text in keeping)
            elif text in keeping or holds_any(text.value, known.new):
                held[text] = value
        certificates = self._certificates()
        held |= {text: with_certificates_of(its, held.get(text, text.value)) for text, its in certificates.items()}
        keeping |= {text for text, its in certificates.items() if self._has_live_certificate(text, its)}
        held |= self._checksums(held, {text.ref for text in keeping})
        texts = (*self._passwords, *known.new)
        return Passwords(
            pins=tuple(_pin(text.ref, text.path, value, texts, text in certificates) for text, value in held.items()),
            rollback_pins=tuple(self._unrecorded()),
            kept_in=tuple(dict.fromkeys(text.ref for text in self._generated if text in keeping)),
            unkept=tuple(dict.fromkeys(self._unkept)),
            were_fixed=tuple(dict.fromkeys(self._were_fixed)),
            texts=texts,
        )

    def _learn(self) -> None:
        """Matches generated strings to live passwords: by a Secret's key, an unchanged field, then nearby words."""
        of_certificates = {form for text in self._generated if PEM.search(text.value) for form in forms(text.value)}
        sources = [text for text in self._generated if text.may_be_password and text.value not in of_certificates]
        sources = [text for text in sources if not self._names_one_at_random(text.value)]
        sources.sort(key=lambda text: (not text.is_secret, len(text.value)))
        for text in sources:
            self._learn_unchanged(text)
        for text in sources:
            in_list = [each for each in sources if (each.ref, each.place[:-1]) == (text.ref, text.place[:-1])]
            together = in_list if isinstance(text.place[-1], int) else [text]
            self._learn_in_context(dict.fromkeys(together, self._previous(text, True) or ""))
        self._learn_moved([text for text in sources if not self._previous(text)])
        sources = [text for text in sources if text not in self._own]
        left = {part.one for text in sources for part in self._unresolved(text)}
        for text in sources:
            for part in self._unresolved(text):
                previous = blanked(self._previous(text, True) or "")
                now = self._known.applied_to(self._with_siblings(text))
                if random_parts.lacks_previous_value(part, previous, now):
                    self._unkept.append(f"{text} has changed, and its password cannot be found in the live value")
                else:
                    self._learn_from_any_secret(text, part, sum(len(each) == len(part.one) for each in left) == 1)
                self._known.accept(part)

    def _learn_unchanged(self, text: Text) -> None:
        found = random_parts.parts(blanked(text.value), blanked(self._generated[text]))
        if not (found and (previous := self._previous(text))):
            return
        whole = found[0].one == text.value
        # An argument's position proves little, and a variable may have held a reference to the password.
        if whole and not text.is_secret and (isinstance(text.place[-1], int) or not self._unresolved(text)):
            return
        values = random_parts.in_same_places(found, previous if whole else blanked(previous))
        kept = [self._keep(text, *each) for each in zip(found, values or (), strict=False)]
        if kept and all(kept):
            self._own[text] = previous if whole else with_renewed(previous, text.value)

    def _learn_in_context(self, previous: Mapping[Text, str]) -> None:
        """A live password goes to the part with the most surrounding words in common. One match may settle another."""
        taken: set[tuple[str, int]] = set()
        while True:
            found = [each for each in self._matches(previous) if (each[2].value, each[2].at) not in taken]
            best: dict[tuple[str, int], dict[str, tuple[Text, random_parts.Part]]] = {}
            for text, part, match in found:
                if match.words == max(its.words for *_, its in found if (its.value, its.at) == (match.value, match.at)):
                    best.setdefault((match.value, match.at), {}).setdefault(part.one, (text, part))
            if not (unique := next((key for key, parts in best.items() if len(parts) == 1), None)):
                break
            taken.add(unique)
            self._keep(*best[unique].popitem()[1], unique[0])
        tied = (text for (value, _), parts in best.items() if not self._is_fixed(value) for text, _ in parts.values())
        self._unkept += [f"{text} is one of several fields that match the same live password" for text in tied]

    def _matches(self, previous: Mapping[Text, str]) -> Iterator[tuple[Text, random_parts.Part, random_parts.Match]]:
        for text, before in previous.items():
            for part in self._unresolved(text) if before and text not in self._own else ():
                now = self._known.applied_to(self._with_siblings(text))
                if isinstance(text.place[-1], int):
                    part = replace(part, before=now[: max(now.find(part.one), 0)])
                if match := random_parts.in_context(part, blanked(before), now):
                    yield text, part, match

    def _learn_moved(self, texts: Sequence[Text]) -> None:
        """Finds passwords under the same key in another object, or under another key in the same object."""
        inside = {}
        for text in texts:
            if not (found := self._unresolved(text)):
                continue
            named = [each for each in self._removed if _normalized(each.name) == _normalized(text.name)]
            beside = [each for each in self._removed if each.ref == self._before.get(text.ref, text.ref)]
            if found[0].one != text.value:
                inside[text] = "\n".join(each.value for each in dict.fromkeys((*named, *beside)))
                continue
            beside = [each for each in beside if each.is_secret and not self._is_fixed(each.value)]
            alike = {each.value for each in named or beside if named or len(each.value) == len(text.value)}
            alike -= {*self._passwords}
            same_key = (each for each in texts if _normalized(each.name) == _normalized(text.name))
            near = same_key if named else (each for each in texts if each.ref == text.ref)
            rivals = {part.one for each in near for part in self._unresolved(each)}
            if len(alike) == 1 and (len(rivals) == 1 or all(map(self._is_fixed, alike))):
                self._keep(text, found[0], alike.pop())
            elif alike or any(is_sensitive(each.name) and each.value not in self._passwords for each in beside):
                self._unkept.append(f"{text} is new, and may be a password that the chart has renamed")
        self._learn_in_context(inside)

    def _learn_from_any_secret(self, text: Text, part: random_parts.Part, is_alone: bool) -> None:
        """Finds a password under another key and in another object, by its length alone."""
        if part.one in self._known.kept:
            return
        gone = [each for each in self._removed if self._may_have_held(each, part)]
        fitting = {each.value for each in gone if len(each.value) == len(part.one)}
        if len(fitting) == 1 and is_alone and text.is_secret:
            self._keep(text, part, fitting.pop())
        elif gone or any(self._may_have_held(each, part) for each in self._strays):
            self._unkept.append(f"{text} is new, and may be a password that the chart has renamed")

    def _may_have_held(self, gone: Text, part: random_parts.Part) -> bool:
        if not gone.is_secret or _NO_PASSWORD.search(gone.name) or PEM.search(gone.value):
            return False
        is_whole = is_sensitive(gone.name) or len(gone.value) == len(part.one)
        words = (each for each in re.findall("[A-Za-z0-9]+", gone.value) if len(each) == len(part.one))
        return any(
            each and not (each in self._passwords or self._literals.anywhere(each) or each in self._rendered)
            for each in ([gone.value] if is_whole else words)
        )

    @cached_property
    def _rendered(self) -> str:
        secrets = (ref for ref in self._one.refs if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP))
        return "\n".join(each.value for ref in secrets for each in texts_of(self._one.obj(ref)).values())

    @cached_property
    def _strays(self) -> list[Text]:
        refs = self._traces.strays(self._one) if self._traces else ()
        return [text for ref in refs for text in self._now(ref).values()]

    def _certificates(self) -> dict[Text, str]:
        """The certificates that `lookup` keeps. All come from one rendering, since a kept CA may sign a new one."""
        generated = [text for text in self._generated if PEM.search(text.value)]
        live = [text for text in generated if PEM.search(self._previous(text) or "")]
        if not (self._traces and generated):
            return {}
        if not (with_lookup := self._traces.with_lookup()):
            self._unkept += [f"{text} may be kept by `lookup`, with which the chart fails to render" for text in live]
            return {}
        found = {}
        for text in generated:
            # A chart may also leave out an object that it finds.
            its = texts_of(with_lookup.obj(ref)) if (ref := with_lookup.same(text.ref)) else self._now(text.ref)
            if text.place in its and PEM.search(its[text.place].value):
                found[text] = its[text.place].value
        return found

    def _has_live_certificate(self, text: Text, value: str) -> bool:
        return any(each in (self._previous(text) or "") for each in PEM.findall(value))

    def _keep(self, text: Text, part: random_parts.Part, previous: str) -> bool:
        """Learns a live password. False for a literal one: a chart that starts to generate it wants it changed."""
        recorded = self._recorded(self._before.get(text.ref, text.ref)).get(text.place)
        if self._is_fixed(previous) and (not recorded or previous in recorded.value):
            self._known.accept(part)
            self._were_fixed.append(str(text))
            return False
        self._known.learn(part, previous)
        self._passwords.append(previous)
        return True

    def _recorded(self, ref: Ref) -> dict[Path, Text]:
        return texts_of(self._old.obj(ref))

    def _unresolved(self, text: Text) -> list[random_parts.Part]:
        return self._known.unresolved_parts(text.value, self._generated[text])

    def _now(self, ref: Ref) -> dict[Path, Text]:
        """The string fields of a live object, or of its recorded manifest if somebody has deleted it."""
        if ref not in self._found:
            self._found[ref] = texts_of(self._live.get(ref)) or self._recorded(ref)
        return self._found[ref]

    def _previous(self, text: Text, with_siblings: bool = False) -> str | None:
        found = self._now(self._before.get(text.ref, text.ref))
        if with_siblings:
            return _joined(found, text.place)
        return found[text.place].value if text.place in found else None

    def _with_siblings(self, text: Text) -> str:
        return _joined(texts_of(self._one.obj(text.ref)), text.place)

    @cached_property
    def _removed(self) -> list[Text]:
        """The keys and environment variables that the new chart removes."""
        found, dropped = [], self._traces.dropped(self._one) if self._traces else ()
        successors = {ref: successor for successor, ref in self._before.items()} or {ref: ref for ref in self._one.refs}
        for ref in dict.fromkeys((*self._old.refs, *successors, *dropped)):
            if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP, *ROLLING):
                staying = texts_of(self._one.obj(successors.get(ref)))
                recorded = self._recorded(ref) or self._now(ref)
                for place, text in self._now(ref).items():
                    is_data = place[0] == "data" or (place[-1] == "value" and "env" in place)
                    if is_data and place in recorded and place not in staying and not PEM.search(text.value):
                        found.append(text)
        return found

    def _names_one_at_random(self, value: str) -> bool:
        return any(ref.name in value for ref in self._named_at_random)

    def _unpinnable(self, hooks: Sequence[Hook]) -> dict[str, str]:
        """The objects that no pin reaches: Helm 3 gives no hook to a post-renderer, and a pin needs a stable name."""
        found = {f"The hook {Ref.of(self._placed(hook))}": hook.obj for hook in hooks}
        found |= {f"{ref}, whose name is random,": self._one.refs[ref].obj for ref in self._named_at_random}
        return {where: "\n".join(each.value for each in texts_of(obj).values()) for where, obj in found.items()}

    def _replaced_by(self, hooks: Sequence[Hook], second: Sequence[Hook]) -> Iterator[str]:
        others = {Ref.of(self._placed(each)): self._placed(each) for each in second}
        for obj in map(self._placed, hooks):
            if (ref := Ref.of(obj)).kind in (kinds.SECRET, kinds.CONFIG_MAP) and ref in others:
                for text, twin in _differing(obj, others[ref]):
                    is_password = text.may_be_password and blanked(text.value) != blanked(twin)
                    if is_password and (previous := self._previous(text)) and not self._is_fixed(previous):
                        yield f"{text} belongs to a hook, and Helm recreates a hook's objects"

    def _placed(self, hook: Hook) -> Obj:
        return in_namespace(self._live, hook.obj, self._one.namespace)

    def _checksums(self, held: Mapping[Text, str], keeping: set[Ref]) -> Iterator[tuple[Text, str]]:
        """A checksum over a generated value cannot be recomputed. It is kept if all that it may cover is unchanged."""

        def stays(ref: Ref) -> bool:
            new = {place: held.get(each, each.value) for place, each in texts_of(self._one.obj(ref)).items()}
            found, recorded = self._now(ref), self._recorded(ref)
            places = (place for place in (*new, *recorded) if place[0] in ("data", "binaryData"))
            return all(place in found and new.get(place) == found[place].value for place in places)

        configs = [ref for ref in self._one.refs if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP)]
        random = {text.ref for text in self._generated}.intersection(configs)
        for text in (text for text in self._generated if text.is_checksum and text not in held):
            named = {each.value for each in texts_of(self._one.obj(text.ref)).values() if "spec" in each.path}
            used = {ref for ref in configs if ref.name in named}
            inputs = used if used & random else used | random
            if inputs & keeping and all(map(stays, inputs)) and (previous := self._previous(text)):
                yield text, previous

    def _unrecorded(self) -> Iterator[Pin]:
        for text in self._own:
            ref, previous = self._before.get(text.ref, text.ref), self._previous(text) or ""
            recorded = self._recorded(ref).get(text.place)
            if (recorded and recorded.value != previous) or (text.is_secret and not self._old.refs):
                yield _pin(ref, (recorded or text).path, previous)


def _differing(one: Obj | None, other: Obj | None) -> Iterator[tuple[Text, str]]:
    second = texts_of(other)
    for place, text in texts_of(one).items():
        if place in second and second[place].value != text.value:
            yield text, second[place].value


def _strings(value: Any, path: Path, place: Path) -> Iterator[tuple[Path, Path, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _strings(inner, (*path, key), (*place, key)) if key != "managedFields" else ()
    elif isinstance(value, list):
        names = [dig(item, "name") for item in value]
        for at, (item, name) in enumerate(zip(value, names, strict=True)):
            is_key = isinstance(name, str) and names.count(name) == 1
            yield from _strings(item, (*path, at), (*place, name if is_key else at))
    elif isinstance(value, str):
        yield path, place, value


def _joined(texts: Mapping[Path, Text], place: Path) -> str:
    """The string at `place`. For a list, such as arguments, all its items, one a line."""
    if not isinstance(place[-1], int):
        return texts[place].value if place in texts else ""
    return "\n".join(each.value for at, each in texts.items() if at[:-1] == place[:-1])


def _normalized(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def _pin(ref: Ref, path: Path, value: str, passwords: Iterable[str] = (), with_certificates: bool = False) -> Pin:
    secrets = tuple(map(encoded, shown_in(value, passwords)))
    return Pin(ref=ref, path=path, text=encoded(value), secrets=secrets, with_certificates=with_certificates)
