"""`upgrade --check`: its verdict, its comment, and the permissions that it needs."""

import json
import re
from contextlib import closing
from dataclasses import replace

import pytest
import yaml
from markdown_it import MarkdownIt

from llmaz_migrate.api.check import to_read
from llmaz_migrate.api.results import Proposal, Work
from llmaz_migrate.api.review import LiveObjects, Review
from llmaz_migrate.engine import scratch
from llmaz_migrate.engine.clusters import ClusterIdentity
from llmaz_migrate.kinds.procedure import NextStep, Outline
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.model.diff import Diff, ImageChange, ObjectChange, RbacChange, ValueChange
from llmaz_migrate.model.findings import Finding, error, warning
from llmaz_migrate.model.subject import Subject
from llmaz_migrate.release.new_notes import NewNotes
from llmaz_migrate.report import change_request
from tests.docs.pages import blocks
from tests.releases.scenarios import GROUP, HOME, NAME, SIZED, chart, crd, custom, installed, plans, settings

WORK = Work(None, None, None, None, [], Subject(((NAME, HOME),)))
PROPOSAL = Proposal(ClusterIdentity("prod", "https://10.1.2.3", ""), Outline("Upgrade shop"), work=WORK)
ORDER = custom("Order", "v1").new("big", HOME, spec={"size": 9})


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"unchecked": ("Dry runs.",)}, "ready"),
        ({"findings": (Finding("values", "skipped", "", ""),)}, "ready"),
        ({"findings": (warning("values", "", ""),)}, "attention"),
        ({"afterwards": (NextStep("Warn the cashiers."),)}, "attention"),
        ({"findings": (warning("values", "", ""), error("required", "", ""))}, "refused"),
    ],
)
def test_the_verdict(fields, verdict):
    assert Review(PROPOSAL, **fields).verdict == verdict


@pytest.mark.parametrize(
    ("new", "added", "warns"),
    [
        ("Shop v1.10.0-rc.1 runs!\n\nWARNING: no TLS", "", False),
        ("Shop 2.0 runs!\n\nWARNING: no TLS\nSee the manual.", "WARNING: no TLS\nSee the manual.", False),
        ("Shop 2.0 runs!\r\n\r\n`size` is deprecated.", "`size` is deprecated.", True),
    ],
)
def test_only_a_new_warning_in_the_notes_must_be_read(new, added, warns):
    notes = NewNotes.between("Shop v1.9.3 runs!\n\nWARNING: no TLS", new)

    assert (notes.text, [each.code for each in to_read(Outline(""), notes)]) == (added, ["chart-notes"] * warns)


def test_a_comment_advises_no_rollback_where_there_is_none():
    outline = Outline("Upgrade shop", no_way_back="Its data is converted.")
    findings = tuple(to_read(outline, NewNotes()))

    said = change_request.comment(Review(replace(PROPOSAL, outline=outline), findings), "llmaz-migrate")

    assert [each.code for each in findings] == ["irreversible"]
    assert said.startswith("## Needs attention") and "llmaz-migrate rollback" not in said


@pytest.mark.parametrize("text", ["</details><img src=x> | [a](b) @all\n```\n# b" * 40, "*" * 900, "`" * 900, "x"])
def test_a_comment_of_any_size_fits_github_and_has_only_our_markup(text):
    many = [f"{number}{text}" for number in range(60 if text[1:] else 600)]
    refs = [kind.ref(each) for each in many for kind in (kinds.CRD, kinds.ROLE)]
    diff = Diff(
        tuple(ImageChange(refs[1], text, each, text) for each in many),
        tuple(ValueChange(each, "value", text, text) for each in many),
        tuple(ObjectChange(ref, "change", None, (), (ref.name,)) for ref in refs),
        tuple(RbacChange(refs[1], (each,), (each,)) for each in many),
    )
    outline = Outline(text, dict.fromkeys(many, text), notices=tuple(many), no_way_back=text)
    review = Review(
        replace(PROPOSAL, outline=outline),
        findings=(*(warning("values", each, each) for each in many), error("required", "The last one.", "")),
        afterwards=tuple(map(NextStep, many)),
        unchecked=tuple(many),
        diff=diff,
        live_objects=dict.fromkeys(many, LiveObjects(9, (refs[1],))),
        notes=text * 99,
        new_notes=NewNotes(text * 99),
    )

    said = change_request.comment(review, "llmaz-migrate")

    assert len(said) <= 65_536 and "The last one." in said and "did not fit" in said and "10.1.2.3" not in said
    tokens = MarkdownIt().enable("table").parse(said)
    html = "".join(each.content for each in tokens if each.type == "html_block")
    assert set(re.findall(r"</?(\w+)", html)) == {"details", "summary"}
    assert html.count("<details>") == html.count("</details>")
    assert not {part.type for each in tokens for part in each.children or ()} & {"html_inline", "link_open", "image"}


def version(number, notes="", **rules):
    secret = kinds.SECRET.new("login", stringData={"password": "{{ .Values.password }}"})
    fields = SIZED | {f"since{number[2]}": {"type": "string"}} | rules.pop("fields", {})
    templates = secret, settings("a", version=number), crd("Order", "v1", fields=fields, **rules)
    folder = chart(number, *templates, values={"password": "open-sesame"})
    (folder / "templates/NOTES.txt").write_text("Log in with {{ .Values.password }} here.\n\n" + notes)
    return folder


def reader(cluster, *groups):
    """The flag for a user with exactly the RBAC rules of the manual, for charts with these API groups."""
    everywhere, role = yaml.safe_load_all(blocks("docs/reports.md", "yaml")[0])
    *rules, of_charts = everywhere["rules"]
    name = f"reader{len(groups)}"
    cluster.client.create(kinds.ROLE.new(name, HOME, rules=role["rules"]))
    cluster.kubectl("create", "rolebinding", name, f"--role={name}", f"--user={name}", "-n", HOME)
    return cluster.as_user(name, [*rules, of_charts | {"apiGroups": list(groups)}] if groups else rules)


def check(cluster, source, *flags, expect=0):
    """A reader must not even try a write."""
    done = cluster.migrate("upgrade", NAME, source, "-n", HOME, "--check", "-vv", *flags, expect=expect)
    assert "open-sesame" not in done.stdout + done.stderr
    if any(flag.startswith("--kubeconfig") for flag in flags):
        assert not re.findall(r"^(?:POST|PUT|PATCH|DELETE) (?!\S*/selfsubject).*", done.stderr, re.MULTILINE)
    return done.stdout


def test_a_user_who_may_only_read_gets_the_comment(sandbox):
    with closing(installed(sandbox, version("1.0.0"), objects=[ORDER])) as cluster:
        said = check(cluster, version("1.1.0", "Try the API."), reader(cluster, GROUP), "-o", "markdown")

    assert said.startswith("## Ready: Upgrade shop from v1.0.0 to v1.1.0")
    for words in ("adds spec.since1", "1: shop/big", "Try the API.", "llmaz-migrate rollback --release shop -n shop"):
        assert words in said
    assert "a dry run needs permission" in said and "no permission to list secrets in llmaz-migrate" in said


@pytest.mark.slow
@pytest.mark.parametrize("major", [3, 4])
def test_each_verdict_is_the_same_for_a_reader_and_nothing_is_written(sandbox, major):
    leftover = crd("Left", "v1")
    leftover["metadata"]["labels"] = {f"{marks.PREFIX}/scratch": "true"}
    ruled = version("1.1.0", **{"x-kubernetes-validations": [{"rule": "self.size < 5"}]})
    stricter = version("1.1.0", fields={"size": {"type": "integer", "maximum": 5}})
    warned, told = version("1.1.0", "WARNING: read me."), plans("1.1.0", after=[{"tell": "Warn the cashiers."}])

    with closing(installed(sandbox, version("1.0.0"), objects=[ORDER, leftover], major=major)) as cluster:
        listing = "get", "crd,secrets,configmaps,orders", "-A", "-o=jsonpath={..metadata.resourceVersion}"
        users, before = ([], [reader(cluster, GROUP)]), cluster.kubectl(*listing).stdout
        for user in users:
            assert "Nothing to do" in check(cluster, version("1.0.0"), *user)
            result = json.loads(check(cluster, ruled, "-o", "json", *user))
            assert result["verdict"] == "ready" and any("CEL" in each for each in result["unchecked"])
            assert "Warn the cashiers." in check(cluster, ruled, told, "-o", "markdown", *user, expect=4)
            assert "read me." in check(cluster, warned, *user, expect=4)
            assert "Order shop/big: spec.size" in check(cluster, stricter, "-o", "markdown", *user, expect=3)
        assert check(cluster, warned, "--skip-check=chart-notes", "-o", "markdown").startswith("## Ready")
        assert cluster.kubectl(*listing).stdout == before
        assert scratch.GROUP not in cluster.migrate("upgrade", ruled, "--check", "-vv").stderr

        assert f"no permission to list orders.{GROUP}" in check(cluster, stricter, reader(cluster))
        nobody = cluster.as_user("nobody", [])
        assert "list secrets in shop" in check(cluster, ruled, nobody, "-o", "markdown", expect=1)
        absent = cluster.migrate("upgrade", "other", ruled, "--check", "-o", "markdown", expect=3)
        assert absent.stdout.startswith("## Refused") and "no Helm release named other" in absent.stdout

        cluster.migrate("upgrade", warned, "--yes", "--until=crds")
        assert "run-unfinished" in check(cluster, warned, expect=4)
