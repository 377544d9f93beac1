"""Which of a release's values stay, and what a chart may change by itself."""

import json
from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from tests.crash.tool import run
from tests.releases.scenarios import HOME, NAME, ROLLBACK, apply, chart, crd, custom, installed, pods, settings
from tests.upgrade.scenarios import found, proposal

SHOWN = settings("shown", all="{{ toJson .Values | b64enc }}")


def values(cluster):
    return json.loads(cluster.helm("get", "values", NAME, f"--namespace={HOME}", "--output=json").stdout)


def test_a_file_that_leaves_a_value_out_needs_a_flag_and_the_charts_defaults_hold(sandbox, tmp_path):
    old = chart("1.0.0", SHOWN, values={"risky": {"enabled": True}, "optional": None})
    new = chart("2.0.0", SHOWN, values={"risky": {"enabled": False}, "optional": None, "usual": 1})
    (file := tmp_path / "values.yaml").write_text("level: debug\noptional: 1\n")
    with closing(installed(sandbox, old, "--set=level=info,optional=1,usual=1,unsafe=yes,hosts[0].name=a")) as cluster:
        before = values(cluster)
        said = run(cluster, "upgrade", new, "-f", file, "--set=hosts[0].name=b", "--yes", expect=3)
        assert all(each in said for each in (": unsafe.", "--reset-values", "--reuse-values"))
        (warning,) = found(proposal(cluster, new, "-f", file, "--", "--reuse-values"), "values")
        assert "risky.enabled" in warning
        assert "s3cret" not in run(cluster, "upgrade", new, '--set-json=db={"password":"s3cret"', expect=2)

        run(cluster, "upgrade", new, "-f", file, "--reset-values", "--out", tmp_path / "saved.json")
        run(cluster, "apply", tmp_path / "saved.json", "--yes", "--until=protect")
        run(cluster, "upgrade", new, "-f", file, "--yes", expect=3)
        run(cluster, "upgrade", new, "-f", file, "--yes", "--", "--reset-values")
        assert values(cluster) == {"level": "debug", "optional": 1}
        run(cluster, *ROLLBACK)
        assert values(cluster) == before


@pytest.mark.slow
def test_a_job_is_given_the_flag(sandbox):
    with closing(installed(sandbox, chart("1.0.0", SHOWN), "--set=a=1")) as cluster:
        folder = chart("2.0.0", SHOWN)
        cluster.helm("package", folder, f"--destination={folder}")
        assert "- --reset-values" in run(cluster, "job", "upgrade", folder / f"{NAME}-2.0.0.tgz", "--reset-values")


def test_what_a_rollback_cannot_bring_back_is_not_deleted_and_the_charts_own_changes_are_no_loss(sandbox):
    def web(image, name="web", **more):
        deployment = pods(kinds.DEPLOYMENT, name, {"app": name}, replicas=0)
        deployment["spec"]["template"]["spec"]["containers"][0] |= {"image": image, **more}
        return deployment

    order, definition = custom("Order", "v1"), crd("Order", "v1")
    dropped = [kinds.SECRET.new(name, stringData={"a": "1"}) for name in ("filled", "plain")]
    dropped += [order.new(name, spec={"size": 1}) for name in ("edited", "owner", "plain")]
    moment = [{"name": "FIRST", "value": "{{ .Release.IsInstall }}"}]
    old = chart("1.0.0", *dropped, web("old.example.com/web:1", env=moment), crds=[definition])
    new = chart("2.0.0", web("new.example.com/web:2"), crds=[definition])
    for folder, image, more in ((old, "old.example.com/db:1", {"env": moment}), (new, "new.example.com/db:2", {})):
        mirrored = web("{{ .Values.registry | default `example.com` }}/job:1", name="job")
        (folder / "templates/job.yaml").write_text(json.dumps(mirrored, indent=1))
        (subchart := folder / "charts/db/templates").mkdir(parents=True)
        (subchart / "db.yaml").write_text(json.dumps(web(image, name="db", **more), indent=1))
        (subchart.parent / "Chart.yaml").write_text("{apiVersion: v2, name: db, version: 1.0.0}")
    with closing(installed(sandbox, old, "--set=registry=mirror.corp")) as cluster:
        uid = cluster.client.get(order.ref("owner", HOME))["metadata"]["uid"]
        owned = pods(kinds.STATEFUL_SET, "store", {"app": "store"}, replicas=0)
        owner = {"apiVersion": order.api_version, "kind": "Order", "name": "owner", "uid": uid}
        owned["metadata"] |= {"namespace": HOME, "ownerReferences": [owner]}
        filled = kinds.SECRET.new("filled", HOME, stringData={"licence": "s3cret"})
        apply(cluster, owned, filled, order.new("edited", HOME, spec={"colour": "red"}))

        proposed = proposal(cluster, new, expect=3)

        refused = "\n".join(found(proposed, "objects-dropped"))
        assert all(f"{HOME}/{name}," in refused for name in ("filled", "edited", "owner")) and "plain" not in refused
        assert f"Secret {HOME}/plain" in proposed["facts"]["Deletes"] and "s3cret" not in json.dumps(proposed)
        assert not found(proposed, "setting-lost")
        (lost,) = found(proposal(cluster, new, "--reset-values", expect=3), "setting-lost")
        assert lost.startswith("error") and "mirror.corp/job" in lost
