import pytest

from llmaz_migrate.crds.schemas import stays_valid

ORDER = {"size": 3, "colour": "red", "parts": [{"name": "lid"}]}
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
RULE = {"x-kubernetes-validations": [{"rule": "!has(self.weight)"}]}


def order(own=(), part=(), **fields):
    parts = {"type": "array", "items": {"type": "object", "properties": {"name": TEXT} | dict(part)}}
    return {"type": "object", "properties": {"size": NUMBER, "colour": TEXT, "parts": parts} | fields} | dict(own)


@pytest.mark.parametrize(
    "then",
    [
        order(weight=NUMBER | {"minimum": 1}),
        order(part={"kind": TEXT | RULE}),
        order(size=NUMBER | {"minimum": 0, "maximum": 3}),
        order(colour=TEXT | {"enum": ["red", "blue"]}),
    ],
)
def test_a_new_field_or_a_limit_that_is_kept_needs_no_api_server(then):
    assert stays_valid(ORDER, order(), then)


@pytest.mark.parametrize(
    ("now", "then"),
    [
        (order(), order(size=NUMBER | {"maximum": 2})),
        (
            order(size=NUMBER | {"maximum": 4, "exclusiveMaximum": True}),
            order(size=NUMBER | {"maximum": 3, "exclusiveMaximum": True}),
        ),
        (order(), order(colour=TEXT | {"enum": ["blue"]})),
        (order(), order(colour=TEXT | {"format": "date"})),
        (order(), order(part={"name": TEXT | {"pattern": "^l"}})),
        (order(), order({"required": ["weight"]}, weight=NUMBER)),
        (order(), order(RULE)),
        (order(RULE), order(RULE, weight=NUMBER)),
        (order(), order(part={"kind": TEXT | {"default": "lid"}})),
        (order(), order(size=TEXT)),
    ],
)
def test_any_other_change_to_a_field_in_use_is_left_to_the_api_server(now, then):
    assert not stays_valid(ORDER, now, then)
