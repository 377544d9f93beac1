"""From two renderings of a chart's texts to one that has the passwords of today. It reads no cluster."""

import hashlib
import json
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import quote_plus

import bcrypt

from llmaz_migrate.helm.pins import PEM, decoded, encoded
from llmaz_migrate.text import random_parts
from llmaz_migrate.text.random_parts import Part

_SHORTEST = 4  # a shorter text occurs anywhere by chance
_BCRYPT = re.compile(r"\$2[abxy]\$\d\d\$[./A-Za-z0-9]{53}")
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?: [-+]\d{4} \w+ m=\+[\d.]+)?"
_TIME_IN_DIGITS = rf"\b(?:{time.strftime('%Y%m')}\d{{8}}|{int(time.time()) // 10**5}\d{{5}})\b"
# These differ between renderings too, and are no passwords.
_RENEWED = re.compile(f"{PEM.pattern}|{_BCRYPT.pattern}|{_TIME}|{_TIME_IN_DIGITS}", re.DOTALL)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{12,}={0,2}")
_BCRYPT_BYTES = 72


@dataclass
class Substitutions:
    """From each text that a rendering drew to the password that takes its place."""

    kept: dict[str, str] = field(default_factory=dict, repr=False)
    new: set[str] = field(default_factory=set, repr=False)  # drawn by the first rendering, and nothing is in its place
    _forms: dict[str, str] = field(default_factory=dict, repr=False)
    _hashes: dict[str, str] = field(default_factory=dict, repr=False)

    def open_parts(self, one: str, other: str) -> list[Part]:
        """Those that nothing is known to take the place of."""
        return random_parts.parts(*(blanked(self.made_in(each)) for each in (one, other)))

    def learn(self, part: Part, earlier: str) -> None:
        if len(part.one) >= _SHORTEST and part.one not in self.new:
            self._note(part, self.kept.setdefault(part.one, earlier))

    def accept(self, part: Part) -> None:
        if len(part.one) >= _SHORTEST and part.one not in self.kept:
            self.new.add(part.one)
            self._note(part, part.one)

    def made_in(self, text: str) -> str:
        def inside(packed: re.Match[str]) -> str:
            plain = decoded(packed[0])
            return packed[0] if (edited := self._replaced(plain)) == plain else encoded(edited)

        return _BASE64.sub(inside, self._replaced(text))

    def rehashed(self, text: str, earlier: str) -> str:
        """A hash of any other password stays, since the user may have changed that one."""

        def of_kept(found: re.Match[str]) -> str:
            if found[0] not in self._hashes:
                password = next((now for drawn, now in self.kept.items() if _is_hash(found[0], drawn)), None)
                self._hashes[found[0]] = _hash(password, _BCRYPT.findall(earlier)) if password else found[0]
            return self._hashes[found[0]]

        return _BCRYPT.sub(of_kept, text)

    def _note(self, part: Part, password: str) -> None:
        for drawn in (each for each in (part.one, part.other) if len(each) >= _SHORTEST):
            for form, its in zip(forms(drawn), forms(password), strict=True):
                self._forms.setdefault(form, its)

    def _replaced(self, text: str) -> str:
        present = sorted((form for form in self._forms if form in text), key=len, reverse=True)
        return re.sub("|".join(map(re.escape, present)), lambda found: self._forms[found[0]], text) if present else text


def blanked(text: str) -> str:
    return _RENEWED.sub("\0", text)


def with_renewed(earlier: str, drawn: str) -> str:
    """With the certificates, hashes and times of the new rendering."""
    renewed = iter(_RENEWED.findall(drawn))
    return _RENEWED.sub(lambda found: next(renewed, found[0]), earlier)


def with_certificates_of(source: str, text: str) -> str:
    """All of `source`, if the two have not the same number of them."""
    theirs = PEM.findall(source)
    return PEM.sub(lambda _: theirs.pop(0), text) if len(theirs) == len(PEM.findall(text)) else source


def shown_in(text: str, passwords: Iterable[str]) -> list[str]:
    """The parts of `text` that give one of them away."""
    plain = [form for each in passwords if len(each) >= _SHORTEST for form in forms(each)]
    packed = (each for each in _BASE64.findall(text) if any(form in decoded(each) for form in plain))
    return sorted({*(form for form in plain if form in text), *packed})


def forms(text: str) -> Iterator[str]:
    """As Helm's functions commonly write it."""
    raw = _bytes(text)
    yield from (text, quote_plus(raw), json.dumps(text)[1:-1], encoded(text))
    yield from (hashlib.new(name, raw, usedforsecurity=False).hexdigest() for name in ("sha1", "sha256", "sha512"))


def holds_any(text: str, drawn: Iterable[str]) -> bool:
    texts = [text, *map(decoded, _BASE64.findall(text))]
    hashes = _BCRYPT.findall(text)
    return any(
        any(form in each for form in forms(one) for each in texts) or any(_is_hash(each, one) for each in hashes)
        for one in drawn
    )


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _is_hash(hashed: str, password: str) -> bool:
    try:
        return bcrypt.checkpw(_bytes(password)[:_BCRYPT_BYTES], hashed.encode())
    except ValueError:
        return False


def _hash(password: str, earlier: Iterable[str]) -> str:
    same = next(filter(partial(_is_hash, password=password), earlier), None)
    return same or bcrypt.hashpw(_bytes(password)[:_BCRYPT_BYTES], bcrypt.gensalt(10, b"2a")).decode()
