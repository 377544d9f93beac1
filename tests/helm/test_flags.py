import pytest

from llmaz_migrate.helm import flags

RENAMES = {"lws.enable": "lws.enabled", "lws.controller.replicas": "other.count"}


@pytest.mark.parametrize(
    ("flag", "given", "wanted"),
    [
        ("--set", r"a=x\,lws.enable=1,lws.enable=no", [r"a=x\,lws.enable=1,lws.enabled=no"]),
        ("--set-literal", "lws.enable=a,lws.enable=b", ["lws.enabled=a,lws.enable=b"]),
        ("--set-json", "a=[1, 2],lws.enable=false", ["a=[1, 2]", "lws.enabled=false"]),
        ("--set-json", 'lws={"enable":false,"a":1}', ['lws={"a": 1}', "lws.enabled=false"]),
        ("--set-json", '{"lws":{"controller":{"replicas":2}},"a":1}', ['{"a": 1}', "other.count=2"]),
        ("--set-json", 'a="x,lws.enable=1"', ['a="x,lws.enable=1"']),
        ("--set-json", "a={", ["a={"]),
    ],
)
def test_keys_get_their_new_names_and_values_stay(flag, given, wanted):
    assert flags.with_keys_renamed([(flag, given)], RENAMES) == tuple((flag, each) for each in wanted)


def test_each_key_is_found_with_its_value():
    given = [("--set", r"a.b=1,c=x\,y"), ("--set-json", 'd={"e":{"f":2}},g=[3]'), ("--wait",)]
    assert dict(flags.values_set(given)) == {"a.b": "1", "c": r"x\,y", "d.e.f": 2, "g": [3]}
