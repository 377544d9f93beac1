"""Which mentions of the old namespace follow the operator, and which only its user can decide."""

import base64

import pytest

from llmaz_migrate.kinds.move.relocation import Rewriting
from llmaz_migrate.model import kinds
from llmaz_migrate.model.pods import template_of
from llmaz_migrate.operators.installation import Member, Side
from tests.support.widgets import HOME, NAME, SECRET, SERVICE, TARGET
from tests.support.widgets.manifest import deployment


def operator(**container):
    body = deployment(NAME, HOME, "widgets:1")
    template_of(body)["spec"]["serviceAccountName"] = NAME
    template_of(body)["spec"]["containers"][0].update(container)
    return body


def rewritten(obj, answers=None):
    """The object in its new namespace, and the places that are asked about."""
    bodies = [kinds.SERVICE.new(SERVICE, HOME), kinds.SECRET.new(SECRET, HOME), obj]
    if obj["kind"] != kinds.DEPLOYMENT.name:
        bodies.append(operator())
    members = tuple(Member(body=body, why="") for body in bodies)
    side = Side(namespace_body=kinds.NAMESPACE.new(HOME), members=members, lease=None, certificate=None)
    rewriting = Rewriting(side, TARGET, answers or {})
    return rewriting.applied(obj), list(rewriting.questions())


def container_after(answers=None, **container):
    obj, questions = rewritten(operator(**container), answers)
    return template_of(obj)["spec"]["containers"][0], [question.place for question in questions]


@pytest.mark.parametrize(
    "line",
    [
        f"--url=https://{SERVICE}.NS.svc.cluster.local:443/path",
        f"--names={SERVICE},{SERVICE}.NS,{SERVICE}.NS.svc",
        f"--user=system:serviceaccount:NS:{NAME}",
        f"--certificate=NS/{SECRET}",
        "--leader-election-namespace=NS",
        "--leader-elect-resource-namespace NS",
        "-webhook-service-namespace=NS",
    ],
)
def test_what_is_certain_is_rewritten(line):
    container, asked = container_after(args=line.replace("NS", HOME).split())
    assert (container["args"], asked) == (line.replace("NS", TARGET).split(), [])


@pytest.mark.parametrize(
    "word",
    [f"--database=db.{HOME}.svc", f"--user=system:serviceaccount:{HOME}:other", f"--a={HOME}-2", f"--a=my-{HOME}"],
)
def test_what_certainly_means_something_else_is_kept(word):
    container, asked = container_after(args=[word])
    assert (container["args"], asked) == ([word], [])


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("--namespace=NS", "manager/--namespace"),
        ("--watch-namespace NS", "manager/--watch-namespace"),
        ("--exempt=kube-system,NS", "manager/--exempt"),
        ("--settings=NS/somebody-elses", "manager/--settings"),
        ("serve NS", "manager/args.1"),
    ],
)
def test_anything_else_is_asked_about_and_follows_the_answer(line, place):
    before, after = (line.replace("NS", namespace).split() for namespace in (HOME, TARGET))
    for answers, wanted in (({}, before), ({place: "keep"}, before), ({place: "rewrite"}, after)):
        container, asked = container_after(answers, args=before)
        assert (container["args"], asked) == (wanted, [place])


def test_a_watched_namespace_that_is_the_pods_own_can_be_kept():
    own = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
    env = [{"name": "WATCH_NAMESPACE", **own}, {"name": "POD_NAMESPACE", **own}]
    place = "manager/WATCH_NAMESPACE"

    kept, asked = container_after({place: "keep"}, env=env)

    assert (kept["env"], asked) == ([{"name": "WATCH_NAMESPACE", "value": HOME}, env[1]], [place])
    assert container_after({place: "rewrite"}, env=env)[0]["env"] == env


def test_a_secrets_text_is_rewritten_and_never_shown():
    def holding(namespace):
        text = f"url: https://{SERVICE}.{namespace}.svc\npassword: {HOME}/hunter2\n"
        data = {"config": text.encode(), "archive": b"\xff" + HOME.encode()}
        return kinds.SECRET.new("settings", HOME, data={k: base64.b64encode(v).decode() for k, v in data.items()})

    secret, (question,) = rewritten(holding(HOME))

    assert secret == holding(TARGET)
    assert (question.place, question.shown) == ("secret/settings/config", "(hidden)")
