"""The passwords that a chart generates anew in each rendering, and the pins that keep their live values.

Two renderings tell what is generated. Certificates and keys are renewed or kept, as under Helm.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from llmaz_migrate.helm.chart import Chart, ChartFiles
from llmaz_migrate.helm.hooks import Hook
from llmaz_migrate.helm.pins import PEM, Pin, decoded, encoded
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Obj, Ref, dig
from llmaz_migrate.model.redaction import is_sensitive
from llmaz_migrate.model.workloads import ROLLING
from llmaz_migrate.release.manifest import Manifest, get_if_served, in_namespace
from llmaz_migrate.release.passwords.texts import (
    Substitutions,
    blanked,
    forms,
    holds_any,
    shown_in,
    with_certificates_of,
    with_renewed,
)
from llmaz_migrate.text import random_parts
from llmaz_migrate.text.paths import Path

_GENERATES = re.compile(rb"\b(?:rand[A-Z]|uuidv4|shuffle|gen[CPS]|now\b|encryptAES)")
_CHECKSUM = re.compile(r"checksum|digest|(?:config|secret)s?[-_.]?(?:hash|sha)", re.IGNORECASE)
_NO_PASSWORD = re.compile(r"(?:user|name|login|host|port|database|e?mail)$", re.IGNORECASE)
_FORCES_ROLLOUT = re.compile(r"(?:^|[-_.])(?:roll(?:me|out)?|restart|(?:re)?deploy|nonce)(?:$|[-_.])", re.IGNORECASE)


@dataclass(frozen=True)
class Passwords:
    pins: tuple[Pin, ...] = ()
    pins_back: tuple[Pin, ...] = ()
    """For a rollback: live passwords that Helm's record does not have."""
    kept_in: tuple[Ref, ...] = ()
    unkept: tuple[str, ...] = ()
    """Each field that cannot keep its password, and why."""
    were_fixed: tuple[str, ...] = ()
    """The fields whose password the installed chart spells out."""
    texts: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class Text:
    """A field of an object. A Secret's data is decoded."""

    ref: Ref
    path: Path
    place: Path  # the path, with names for the items of lists, so that it holds across versions
    value: str = field(repr=False)

    @property
    def name(self) -> str:
        """Its key, or its variable."""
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


class Unrecorded(Protocol):
    """What else tells of the installed version, where Helm has no record. `new` is a rendering of the new one."""

    def dropped(self, new: Manifest) -> Iterable[Ref]:
        """The Secrets and ConfigMaps that it had."""

    def strays(self, new: Manifest) -> Iterable[Ref]:
        """Secrets that it may have had."""

    def with_lookup(self) -> Manifest | None:
        """The new version as Helm would render it. None if that fails."""


def may_generate(files: ChartFiles, chart: Chart) -> bool:
    """Spares most charts a second rendering. Values count, since `tpl` renders them."""
    own = (content for path, content in files.files.items() if not path.startswith(("crds/", "charts/", "README")))
    given = repr((chart.values, chart.flags)).encode()
    return any(map(_GENERATES.search, (*own, given))) or any(
        may_generate(each, chart) for each in files.subcharts.values()
    )


def find(
    renderings: tuple[Rendering, Rendering],
    old: Manifest,
    record: Record,
    runs_hooks: bool,
    unrecorded: Unrecorded | None = None,
) -> Passwords:
    """`old` is what Helm's record has, if there is one."""
    one, other = (replace(old, documents=each.documents) for each in renderings)
    hooks = [[hook for hook in each.hooks if hook.on_upgrade and runs_hooks] for each in renderings]
    return _Search(one, other, old, _Spelled(record), unrecorded).result(*hooks)


def texts_of(obj: Obj | None) -> dict[Path, Text]:
    """By their places."""
    if not obj:
        return {}
    ref = Ref.of(obj)
    if ref.kind == kinds.SECRET:
        data = {key: decoded(str(each or "")) for key, each in dig(obj, "data", default={}).items()}
        obj = obj | {"data": data | dig(obj, "stringData", default={}), "stringData": None}
    return {place: Text(ref, path, place, value) for path, place, value in _strings(obj, (), ())}


class _Spelled:
    """Which texts the installed release has in so many letters."""

    def __init__(self, record: Record) -> None:
        chart = record.release.get("chart") or {}
        templates = (decoded(each.get("data") or "") for each in chart.get("templates") or ())
        self._own = "\n".join([json.dumps(chart.get("values"), ensure_ascii=False), *templates])
        self._given = json.dumps(record.release.get("config"), ensure_ascii=False)

    def is_fixed(self, text: str) -> bool:
        """The chart has it, and the user has not given it."""
        return len(text) > 2 and self._has(self._own, text) and not self._has(self._given, text)

    def anywhere(self, text: str) -> bool:
        return self._has(self._own, text) or self._has(self._given, text)

    @staticmethod
    def _has(source: str, text: str) -> bool:
        return any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", source) for each in (text, encoded(text)))


class _Search:
    def __init__(
        self, one: Manifest, other: Manifest, old: Manifest, spelled: _Spelled, unrecorded: Unrecorded | None
    ) -> None:
        self._one, self._old, self._live, self._known = one, old, one.cluster, Substitutions()
        self._spelled, self._is_fixed, self._without_record = spelled, spelled.is_fixed, unrecorded
        self._passwords: list[str] = []  # the live ones
        self._named_at_random = [ref for ref in one.refs if not other.same(ref)]
        self._before = {heir: ref for ref in old.refs if (heir := one.successor(ref, old.same))}
        self._found: dict[Ref, dict[Path, Text]] = {}
        self._own: dict[Text, str] = {}  # a field that has not changed keeps what it has, whatever the others have
        self._unkept: list[str] = []
        self._were_fixed: list[str] = []
        self._drawn = {
            text: twin
            for ref in one.refs
            if other.same(ref) and one.refs[ref].obj != other.refs[ref].obj
            for text, twin in _differing(one.obj(ref), other.obj(ref))
        }

    def result(self, hooks: Sequence[Hook], twins: Sequence[Hook]) -> Passwords:
        self._learn()
        known, unpinnable = self._known, self._unpinnable(hooks)
        for where, content in unpinnable.items():
            if holds_any(content, known.kept):
                self._unkept.append(f"{where} would get another value of a password that the release keeps")
        self._unkept += self._replaced_by(hooks, twins)
        # A new value that these have too must come from the same rendering as theirs.
        loose = [drawn for drawn in known.new if any(holds_any(each, [drawn]) for each in unpinnable.values())]
        held, keeping = {}, {*self._own}
        for text in self._drawn:
            value = known.rehashed(self._own.get(text) or known.made_in(text.value), self._earlier(text) or "")
            keeping |= {text} if value != text.value else set()
            if holds_any(text.value, loose) or self._names_one_at_random(text.value):
                self._unkept += [f"{text} also has a value that must be drawn anew"] * (text in keeping)
            elif text in keeping or holds_any(text.value, known.new):
                held[text] = value
        certificates = self._certificates()
        held |= {text: with_certificates_of(its, held.get(text, text.value)) for text, its in certificates.items()}
        keeping |= {text for text, its in certificates.items() if self._has_live_certificate(text, its)}
        held |= self._checksums(held, {text.ref for text in keeping})
        texts = (*self._passwords, *known.new)
        return Passwords(
            pins=tuple(_pin(text.ref, text.path, value, texts, text in certificates) for text, value in held.items()),
            pins_back=tuple(self._unrecorded()),
            kept_in=tuple(dict.fromkeys(text.ref for text in self._drawn if text in keeping)),
            unkept=tuple(dict.fromkeys(self._unkept)),
            were_fixed=tuple(dict.fromkeys(self._were_fixed)),
            texts=texts,
        )

    def _learn(self) -> None:
        """The surest evidence first: a Secret's key, then any unchanged field, then the words around a password."""
        of_certificates = {form for text in self._drawn if PEM.search(text.value) for form in forms(text.value)}
        sources = [text for text in self._drawn if text.may_be_password and text.value not in of_certificates]
        sources = [text for text in sources if not self._names_one_at_random(text.value)]
        sources.sort(key=lambda text: (not text.is_secret, len(text.value)))
        for text in sources:
            self._learn_unchanged(text)
        for text in sources:
            in_list = [each for each in sources if (each.ref, each.place[:-1]) == (text.ref, text.place[:-1])]
            together = in_list if isinstance(text.place[-1], int) else [text]
            self._learn_in_context(dict.fromkeys(together, self._earlier(text, True) or ""))
        self._learn_moved([text for text in sources if not self._earlier(text)])
        sources = [text for text in sources if text not in self._own]
        left = {part.one for text in sources for part in self._open(text)}
        for text in sources:
            for part in self._open(text):
                earlier, now = blanked(self._earlier(text, True) or ""), self._known.made_in(self._with_siblings(text))
                if random_parts.lacks_previous_value(part, earlier, now):
                    self._unkept.append(f"{text} has changed, and its password cannot be told in the live one")
                else:
                    self._learn_from_any_secret(text, part, sum(len(each) == len(part.one) for each in left) == 1)
                self._known.accept(part)

    def _learn_unchanged(self, text: Text) -> None:
        found = random_parts.parts(blanked(text.value), blanked(self._drawn[text]))
        if not (found and (earlier := self._earlier(text))):
            return
        whole = found[0].one == text.value
        # An argument's number says little, and a variable may have held a reference to the password.
        if whole and not text.is_secret and (isinstance(text.place[-1], int) or not self._open(text)):
            return
        values = random_parts.in_same_places(found, earlier if whole else blanked(earlier))
        kept = [self._noted(text, *each) for each in zip(found, values or (), strict=False)]
        if kept and all(kept):
            self._own[text] = earlier if whole else with_renewed(earlier, text.value)

    def _learn_in_context(self, earlier: Mapping[Text, str]) -> None:
        """A live password goes to the part with the most words in common. Each one told may tell another."""
        taken: set[tuple[str, int]] = set()
        while True:
            found = [each for each in self._matches(earlier) if (each[2].value, each[2].at) not in taken]
            best: dict[tuple[str, int], dict[str, tuple[Text, random_parts.Part]]] = {}
            for text, part, match in found:
                if match.words == max(its.words for *_, its in found if (its.value, its.at) == (match.value, match.at)):
                    best.setdefault((match.value, match.at), {}).setdefault(part.one, (text, part))
            if not (told := next((key for key, parts in best.items() if len(parts) == 1), None)):
                break
            taken.add(told)
            self._noted(*best[told].popitem()[1], told[0])
        tied = (text for (value, _), parts in best.items() if not self._is_fixed(value) for text, _ in parts.values())
        self._unkept += [f"{text} has one of several places that fit the same live password" for text in tied]

    def _matches(self, earlier: Mapping[Text, str]) -> Iterator[tuple[Text, random_parts.Part, random_parts.Match]]:
        for text, before in earlier.items():
            for part in self._open(text) if before and text not in self._own else ():
                now = self._known.made_in(self._with_siblings(text))
                if isinstance(text.place[-1], int):
                    part = replace(part, before=now[: max(now.find(part.one), 0)])
                if match := random_parts.in_context(part, blanked(before), now):
                    yield text, part, match

    def _learn_moved(self, texts: Sequence[Text]) -> None:
        """Under the same key in another object, or under another key in the same one."""
        inside = {}
        for text in texts:
            if not (found := self._open(text)):
                continue
            named = [each for each in self._vanished if _plainly(each.name) == _plainly(text.name)]
            beside = [each for each in self._vanished if each.ref == self._before.get(text.ref, text.ref)]
            if found[0].one != text.value:
                inside[text] = "\n".join(each.value for each in dict.fromkeys((*named, *beside)))
                continue
            beside = [each for each in beside if each.is_secret and not self._is_fixed(each.value)]
            alike = {each.value for each in named or beside if named or len(each.value) == len(text.value)}
            alike -= {*self._passwords}
            near = (
                each
                for each in texts
                if (_plainly(each.name) == _plainly(text.name) if named else each.ref == text.ref)
            )
            rivals = {part.one for each in near for part in self._open(each)}
            if len(alike) == 1 and (len(rivals) == 1 or all(map(self._is_fixed, alike))):
                self._noted(text, found[0], alike.pop())
            elif alike or any(is_sensitive(each.name) and each.value not in self._passwords for each in beside):
                self._unkept.append(f"{text} is new, and may be a password that the chart has renamed")
        self._learn_in_context(inside)

    def _learn_from_any_secret(self, text: Text, part: random_parts.Part, is_alone: bool) -> None:
        """Under another key and in another object, so that only its length tells."""
        if part.one in self._known.kept:
            return
        gone = [each for each in self._vanished if self._may_have_held(each, part)]
        fitting = {each.value for each in gone if len(each.value) == len(part.one)}
        if len(fitting) == 1 and is_alone and text.is_secret:
            self._noted(text, part, fitting.pop())
        elif gone or any(self._may_have_held(each, part) for each in self._strays):
            self._unkept.append(f"{text} is new, and may be a password that the chart has renamed")

    def _may_have_held(self, gone: Text, part: random_parts.Part) -> bool:
        if not gone.is_secret or _NO_PASSWORD.search(gone.name) or PEM.search(gone.value):
            return False
        is_whole = is_sensitive(gone.name) or len(gone.value) == len(part.one)
        words = (each for each in re.findall("[A-Za-z0-9]+", gone.value) if len(each) == len(part.one))
        return any(
            each and not (each in self._passwords or self._spelled.anywhere(each) or each in self._rendered)
            for each in ([gone.value] if is_whole else words)
        )

    @cached_property
    def _rendered(self) -> str:
        secrets = (ref for ref in self._one.refs if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP))
        return "\n".join(each.value for ref in secrets for each in texts_of(self._one.obj(ref)).values())

    @cached_property
    def _strays(self) -> list[Text]:
        refs = self._without_record.strays(self._one) if self._without_record else ()
        return [text for ref in refs for text in self._now(ref).values()]

    def _certificates(self) -> dict[Text, str]:
        """What `lookup` keeps. All are of one rendering, since a kept one may have signed a new one."""
        drawn = [text for text in self._drawn if PEM.search(text.value)]
        live = [text for text in drawn if PEM.search(self._earlier(text) or "")]
        if not (self._without_record and drawn):
            return {}
        if not (seeing := self._without_record.with_lookup()):
            self._unkept += [
                f"{text} may be kept by `lookup`, and the chart fails to render with that" for text in live
            ]
            return {}
        found = {}
        for text in drawn:
            # A chart may also leave out an object that it finds.
            its = texts_of(seeing.obj(ref)) if (ref := seeing.same(text.ref)) else self._now(text.ref)
            if text.place in its and PEM.search(its[text.place].value):
                found[text] = its[text.place].value
        return found

    def _has_live_certificate(self, text: Text, value: str) -> bool:
        return any(each in (self._earlier(text) or "") for each in PEM.findall(value))

    def _noted(self, text: Text, part: random_parts.Part, earlier: str) -> bool:
        """False for a password that was never generated: a chart that starts to generate it wants it changed."""
        recorded = self._recorded(self._before.get(text.ref, text.ref)).get(text.place)
        if self._is_fixed(earlier) and (not recorded or earlier in recorded.value):
            self._known.accept(part)
            self._were_fixed.append(str(text))
            return False
        self._known.learn(part, earlier)
        self._passwords.append(earlier)
        return True

    def _recorded(self, ref: Ref) -> dict[Path, Text]:
        return texts_of(self._old.obj(ref))

    def _open(self, text: Text) -> list[random_parts.Part]:
        return self._known.open_parts(text.value, self._drawn[text])

    def _now(self, ref: Ref) -> dict[Path, Text]:
        """Of the installed release. The record has what somebody has deleted."""
        if ref not in self._found:
            found = get_if_served(self._live, ref)
            self._found[ref] = texts_of(found) or self._recorded(ref)
        return self._found[ref]

    def _earlier(self, text: Text, with_siblings: bool = False) -> str | None:
        found = self._now(self._before.get(text.ref, text.ref))
        if with_siblings:
            return _joined(found, text.place)
        return found[text.place].value if text.place in found else None

    def _with_siblings(self, text: Text) -> str:
        return _joined(texts_of(self._one.obj(text.ref)), text.place)

    @cached_property
    def _vanished(self) -> list[Text]:
        """The keys and variables that the new chart has no longer."""
        found, dropped = [], self._without_record.dropped(self._one) if self._without_record else ()
        heirs = {ref: heir for heir, ref in self._before.items()} or {ref: ref for ref in self._one.refs}
        for ref in dict.fromkeys((*self._old.refs, *heirs, *dropped)):
            if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP, *ROLLING):
                staying = texts_of(self._one.obj(heirs.get(ref)))
                recorded = self._recorded(ref) or self._now(ref)
                for place, text in self._now(ref).items():
                    is_data = place[0] == "data" or (place[-1] == "value" and "env" in place)
                    if is_data and place in recorded and place not in staying and not PEM.search(text.value):
                        found.append(text)
        return found

    def _names_one_at_random(self, value: str) -> bool:
        return any(ref.name in value for ref in self._named_at_random)

    def _unpinnable(self, hooks: Sequence[Hook]) -> dict[str, str]:
        """Helm 3 gives no hook to a post-renderer, and a pin finds its object by name."""
        found = {f"The hook {Ref.of(self._placed(hook))}": hook.obj for hook in hooks}
        found |= {f"{ref}, whose name is random,": self._one.refs[ref].obj for ref in self._named_at_random}
        return {where: "\n".join(each.value for each in texts_of(obj).values()) for where, obj in found.items()}

    def _replaced_by(self, hooks: Sequence[Hook], twins: Sequence[Hook]) -> Iterator[str]:
        others = {Ref.of(self._placed(each)): self._placed(each) for each in twins}
        for obj in map(self._placed, hooks):
            if (ref := Ref.of(obj)).kind in (kinds.SECRET, kinds.CONFIG_MAP) and ref in others:
                for text, twin in _differing(obj, others[ref]):
                    is_password = text.may_be_password and blanked(text.value) != blanked(twin)
                    if is_password and (earlier := self._earlier(text)) and not self._is_fixed(earlier):
                        yield f"{text} is a hook's, and Helm makes a hook's objects anew"

    def _placed(self, hook: Hook) -> Obj:
        return in_namespace(self._live, hook.obj, self._one.namespace)

    def _checksums(self, held: Mapping[Text, str], keeping: set[Ref]) -> Iterator[tuple[Text, str]]:
        """One over a random text cannot be computed. It stays as long as all that it may stand for does."""

        def stays(ref: Ref) -> bool:
            new = {place: held.get(each, each.value) for place, each in texts_of(self._one.obj(ref)).items()}
            found, recorded = self._now(ref), self._recorded(ref)
            places = (place for place in (*new, *recorded) if place[0] in ("data", "binaryData"))
            return all(place in found and new.get(place) == found[place].value for place in places)

        configs = [ref for ref in self._one.refs if ref.kind in (kinds.SECRET, kinds.CONFIG_MAP)]
        random = {text.ref for text in self._drawn}.intersection(configs)
        for text in (text for text in self._drawn if text.is_checksum and text not in held):
            named = {each.value for each in texts_of(self._one.obj(text.ref)).values() if "spec" in each.path}
            used = {ref for ref in configs if ref.name in named}
            covered = used if used & random else used | random
            if covered & keeping and all(map(stays, covered)) and (earlier := self._earlier(text)):
                yield text, earlier

    def _unrecorded(self) -> Iterator[Pin]:
        for text in self._own:
            ref, earlier = self._before.get(text.ref, text.ref), self._earlier(text) or ""
            recorded = self._recorded(ref).get(text.place)
            if (recorded and recorded.value != earlier) or (text.is_secret and not self._old.refs):
                yield _pin(ref, (recorded or text).path, earlier)


def _differing(one: Obj | None, other: Obj | None) -> Iterator[tuple[Text, str]]:
    twins = texts_of(other)
    for place, text in texts_of(one).items():
        if place in twins and twins[place].value != text.value:
            yield text, twins[place].value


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
    """A list of texts, such as arguments, a line each."""
    if not isinstance(place[-1], int):
        return texts[place].value if place in texts else ""
    return "\n".join(each.value for at, each in texts.items() if at[:-1] == place[:-1])


def _plainly(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def _pin(ref: Ref, path: Path, value: str, passwords: Iterable[str] = (), with_certificates: bool = False) -> Pin:
    secrets = tuple(map(encoded, shown_in(value, passwords)))
    return Pin(ref=ref, path=path, text=encoded(value), secrets=secrets, with_certificates=with_certificates)
