"""Each gets its cause, a next step and its exit code, and nothing is written."""

import socket

import pytest

from llmaz_migrate.model import kinds
from tests.crash.tool import run
from tests.support.cluster import lws_deployment


def refusal(cluster, *args, expect):
    said = run(cluster, *args, expect=expect)
    assert "Traceback" not in said
    assert len(said.strip().splitlines()) >= 2, said
    return said


def test_wrong_flags_and_files(cluster, tmp_path):
    before = cluster.dump()
    broken = tmp_path / "plan.yaml"
    broken.write_text("format: 1\nkind: move\nname: mine\nversion: 1.0.0\ndescripton: x\nsteps: [drain]\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = tmp_path / "kubeconfig"
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
        dead.write_text(cluster.kubeconfig.read_text().replace(cluster.client.endpoint.server, server))
        assert server in refusal(cluster, "apply", "--yes", "--kubeconfig", dead, expect=1)

    for args, code, cause in [
        (["--to-namespace", "Not_Valid"], 2, "'Not_Valid' is not a namespace name"),
        (["--to-namespace", "[red]x"], 2, "'[red]x' is not a namespace name"),
        (["--from-namespace", "a", "--to-namespace", "a"], 2, "are both a"),
        (["--set", "to-namspace=a"], 2, "Did you mean 'to-namespace'?"),
        (["--until", "nowhere"], 2, "no step 'nowhere'"),
        (["--timeout", "soon"], 2, "'soon' is not a duration"),
        ([broken], 2, f"{broken}:5: unknown key 'descripton'. Did you mean 'description'?"),
        (["move-lwz"], 2, "Did you mean 'move-lws'?"),
        (["--from-namespace", "elsewhere"], 3, "lws is not in elsewhere"),
        (["--release", "other"], 3, "belongs to no Helm release"),
    ]:
        assert cause in refusal(cluster, "apply", "--yes", *args, expect=code)
    assert cluster.dump() == before

    cluster.client.delete(kinds.DEPLOYMENT.ref("lws-controller-manager", "lws-system"))
    assert "lws is not installed" in refusal(cluster, "apply", "move-lws", "--yes", expect=3)
    assert cluster.client.get(kinds.NAMESPACE.ref("llmaz-migrate")) is None


@pytest.mark.parametrize(
    ("tag", "remedy"), [("v0.4.2", "First upgrade to llmaz v0.1.1"), ("main", "--set operator-version=")]
)
def test_a_version_that_cannot_move_or_cannot_be_told(make_cluster, tag, remedy):
    def edit(objects):
        lws_deployment(objects)["spec"]["template"]["spec"]["containers"][0]["image"] = f"example.com/lws:{tag}"

    cluster = make_cluster(edit)
    before = cluster.dump()

    assert remedy in refusal(cluster, "apply", "--yes", expect=3)
    assert cluster.dump() == before
