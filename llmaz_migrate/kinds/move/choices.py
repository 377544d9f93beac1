"""The parameters that settle what a move cannot discover."""

import re
from dataclasses import dataclass
from typing import Self

from llmaz_migrate.errors import BadInput
from llmaz_migrate.kinds.move.snapshot import Answers
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Kind, Ref
from llmaz_migrate.model.run import Parameters

_NAME = r"[a-z0-9](?:[-.a-z0-9]*[a-z0-9])?"
_CAN_BE_ADDED = {kind.name.lower(): kind for kind in (kinds.CONFIG_MAP, kinds.SECRET)}


@dataclass(frozen=True)
class Choices:
    answers: Answers
    also: tuple[tuple[Kind, str], ...]
    certificate: Ref | None  # a Secret

    @classmethod
    def of(cls, parameters: Parameters) -> Self:
        rewrite, keep, also = (_listed(parameters, name) for name in ("rewrite", "keep", "also"))
        if both := [place for place in rewrite if place in keep]:
            raise BadInput(f"{both[0]} is in both rewrite and keep.", "Remove it from one of them.")
        answers: Answers = {place: "keep" if place in keep else "rewrite" for place in (*rewrite, *keep)}
        added = (_split("also", item, "|".join(_CAN_BE_ADDED), "configmap/NAME or secret/NAME") for item in also)
        certificate = None
        if secret := str(parameters.get("certificate-secret", "")):
            certificate = Ref(kinds.SECRET, *_split("certificate-secret", secret, _NAME, "NAMESPACE/NAME"))
        return cls(answers, tuple((_CAN_BE_ADDED[kind], name) for kind, name in added), certificate)


def _listed(parameters: Parameters, name: str) -> list[str]:
    return [item.strip() for item in str(parameters.get(name, "")).split(",") if item.strip()]


def _split(parameter: str, text: str, first: str, form: str) -> tuple[str, str]:
    if not (match := re.fullmatch(rf"({first})/({_NAME})", text)):
        raise BadInput(f"{parameter}: {text!r} is not of the form {form}.", "Correct it and run this again.")
    return match[1], match[2]
