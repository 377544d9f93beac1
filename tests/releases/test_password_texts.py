"""Which text each field gets, from two renderings and the live objects. No cluster is needed."""

import base64
import json
import random
import re
import string
import uuid
from types import SimpleNamespace

import pytest

from llmaz_migrate.helm import manifest, pins
from llmaz_migrate.helm.records import Record
from llmaz_migrate.helm.templates import Rendering
from llmaz_migrate.model import kinds
from llmaz_migrate.model.objects import Ref
from llmaz_migrate.release.manifest import Manifest
from llmaz_migrate.release.passwords import search

ALNUM = string.ascii_letters + string.digits


def packed(text):
    return base64.b64encode(text.encode()).decode()


def draw(seed):
    dice = random.Random(seed)
    password, other = ("".join(dice.choices(ALNUM, k=16)) for _ in range(2))
    return {
        "<P>": password,
        "<Q>": other,
        "<AUTH>": packed(f"app:{password}"),
        "<UUID>": str(uuid.UUID(int=dice.getrandbits(128), version=4)),
        "<BYTES>": base64.b64encode(dice.randbytes(32)).decode(),
        "<ASCII>": "".join(dice.choices([chr(code) for code in range(32, 127)], k=20)),
        "<SUM>": dice.randbytes(32).hex(),
        "<CERT>": f"-----BEGIN CERTIFICATE-----\n{dice.randbytes(30).hex()}\n-----END CERTIFICATE-----\n",
    }


def filled(objects, drawn):
    text = re.sub("<[A-Z]+>", lambda name: json.dumps(drawn[name[0]])[1:-1], json.dumps(objects))
    return json.loads(text)


def secret(name="a", **data):
    return kinds.SECRET.new(name, "ns", stringData=data)


def config(**data):
    return kinds.CONFIG_MAP.new("config", "ns", data=data)


def web(*args, uses="a", annotations=None, **env):
    container = {"name": "web", "args": args, "env": [{"name": key, "value": each} for key, each in env.items()]}
    pod = {"containers": [container | {"envFrom": [{"secretRef": {"name": uses}}]}]}
    return kinds.DEPLOYMENT.new("web", "ns", spec={"template": {"metadata": {"annotations": annotations}, "spec": pod}})


def upgraded(old, new, seed):
    """What Helm would apply, the live values, those of Helm's own rendering, and what is refused."""
    was, *draws, last = (draw(f"{seed}/{at}") for at in range(4))
    objects = {Ref.of(each): each for each in filled(old, was)}
    live = SimpleNamespace(get=objects.get, serves=lambda _: True, namespaced=lambda _: True)
    one, other, real = (tuple(map(manifest.document_of, filled(new, each))) for each in (*draws, last))
    installed = Manifest(live, tuple(map(manifest.document_of, objects.values())), "ns")
    found = search.find((Rendering(one, (), (), {}), Rendering(other, (), (), {})), installed, Record({}), True)
    return [each.obj for each in pins.pinned(real, found.pins, "ns")], was, draws[0], last, found.unkept


KEPT = {
    "whole": ([secret(a="<P>", b="<UUID>", c="<BYTES>", d="<ASCII>")],) * 2,
    "a file that changes": (
        [config(a="x: 1\nid: <UUID>\ndb:\n  password: <P>\ncache:\n  password: <Q>\nkey: '<BYTES>'\n")],
        [config(a="id: <UUID>\nnew: 2\ncache:\n    password: <Q>\ndb:\n    password: <P>\nkey: '<BYTES>'\n")],
    ),
    "another host": ([secret(a="redis://:<P>@one")], [secret(a="redis://:<P>@two", password="<P>")]),
    "two in a line": ([secret(a="amqp://<Q>:<P>@one")], [secret(a="amqp://<Q>:<P>@two")]),
    "in base64": ([secret(a="<P>")], [secret(a="<P>"), secret("pull", a='{"auth":"<AUTH>"}')]),
    "arguments": ([web("--key", "<P>", "--b=<Q>")], [web("--new", "--b=<Q>", "--key", "<P>")]),
    "into a Secret": ([web(DB_PASSWORD="<P>")], [web(), secret(dbPassword="<P>")]),
    "another Secret": ([secret("redis", password="<P>")], [secret("valkey", password="<P>")]),
    "beside a certificate": ([secret(a="<P>", b="key=<P>\n<CERT>", c="<CERT>")],) * 2,
    "a checksum": ([secret(a="<P>"), web(annotations={"checksum/a": "<SUM>"})],) * 2,
}


@pytest.mark.parametrize("case", KEPT)
def test_passwords_stay_and_certificates_are_renewed(case):
    old, new = KEPT[case]
    for seed in range(20):
        result, was, _, last, unkept = upgraded(old, new, seed)
        assert (result, unkept) == (filled(new, was | {"<CERT>": last["<CERT>"]}), ()), seed


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([web(annotations={"rollme": "<Q>"}, FORCE_RESTART="<UUID>")],) * 2,
        ([secret(a="<P>", b="<CERT>"), web(annotations={"checksum/a": "<SUM>"})],) * 2,
        tuple([secret(a="<P>", b=text), web(annotations={"checksum/a": "<SUM>"})] for text in ("old", "new")),
    ],
    ids=["asked for", "over a certificate", "over a change"],
)
def test_pods_are_replaced_as_under_helm(old, new):
    result, was, _, last, unkept = upgraded(old, new, 0)
    assert (result, unkept) == (filled(new, last | {"<P>": was["<P>"]}), ())


def test_a_new_password_is_the_same_in_all_its_places():
    new = [secret(a="<P>", b="<Q>"), config(a="one = <P>\nanother = <Q>\n")]
    result, was, first, _, unkept = upgraded([secret(a="<P>"), config(a="one = <P>\n")], new, 0)
    assert (result, unkept) == (filled(new, first | {"<P>": was["<P>"]}), ())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([config(a="password = <P>\n")], [config(a='{"pw": "<P>"}')]),
        ([secret(password="<P>", token="<Q>")], [secret(one="<P>", two="<Q>")]),
        ([secret(a="<P>")], [secret(a="<P>"), kinds.JOB.new("job-<Q>", "ns", spec={"password": "<P>"})]),
    ],
    ids=["another format", "two renamed", "a random name"],
)
def test_one_that_cannot_be_kept_is_named(old, new):
    assert upgraded(old, new, 0)[-1]
