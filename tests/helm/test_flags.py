import re
import subprocess

import pytest

from llmaz_migrate.errors import BadInput
from llmaz_migrate.helm import flags
from llmaz_migrate.sandbox import binaries
from tests.support.cluster import ROOT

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


@pytest.mark.parametrize("verb", ["upgrade", "rollback"])
@pytest.mark.parametrize("major", [3, 4])
def test_the_table_has_each_flag_in_helms_help(major, verb):
    text = subprocess.check_output([binaries.helm(major), verb, "--help"], text=True).partition("\nFlags:")[2]
    lines = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)( \S+)?  ", text, re.MULTILINE)
    # A value in brackets is optional, and is given only after "=".
    listed = {name: bool(value) and "[=" not in value for *names, value in lines for name in names if name}
    assert len(lines) == len(re.findall(r"^ +-", text, re.MULTILINE)) > 20
    assert {name: flags.takes_value(verb).get(name) for name in listed} == listed


def test_the_guide_has_each_flag_that_is_honoured():
    guide = (ROOT / "docs/upgrading.md").read_text()
    assert [name for name in flags.accepted() if name not in flags.SHORT and f"`{name}`" not in guide] == []


@pytest.mark.parametrize(
    ("word", "verb", "said"),
    [
        ("--force", "rollback", "replaces webhook configurations"),
        ("--recreate-pods", "rollback", "deletes all pods"),
        ("--install", "rollback", "not a flag of rollback"),
        ("--history-max=many", "upgrade", "a number"),
        ("--server-side=yes", "upgrade", "true, false or auto"),
        ("--atomic=no", "upgrade", "true or false"),
        ("--set-file=a=/dev/stdin", "upgrade", "cannot read a pipe"),
    ],
)
def test_a_refusal_has_its_reason(word, verb, said):
    with pytest.raises(BadInput) as refusal:
        flags.validated([word], verb)
    assert said in refusal.value.cause + refusal.value.remedy


@pytest.mark.parametrize(
    ("typed", "passed"),
    [
        ("--atomic --cleanup-on-fail --force=false", "--wait"),
        ("--rollback-on-failure --wait=legacy", "--wait=legacy"),
        ("--atomic=false -i -l a=b --history-max 3", "--labels=a=b"),
    ],
)
def test_helm_itself_neither_rolls_back_nor_prunes(typed, passed):
    assert flags.for_command(flags.validated(typed.split()), "upgrade") == passed.split()
