from contextlib import ExitStack, closing

import pytest

from llmaz_migrate.sandbox.control_plane import ControlPlane
from llmaz_migrate.sandbox.sandbox import Sandbox
from tests.support.cluster import Cluster
from tests.support.programs import PROGRAMS


def pytest_addoption(parser):
    parser.addoption(
        "--cluster-kubeconfig",
        metavar="PATH",
        help="run only the tests marked any_cluster, on this disposable cluster with lws and a workload in it",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "any_cluster: holds for the real lws too; see --cluster-kubeconfig")
    config.addinivalue_line("markers", "helm(major): the Helm that installs helm_cluster, 3 unless given")
    if config.getoption("--cluster-kubeconfig") and config.getoption("numprocesses", None):
        raise pytest.UsageError("Tests cannot share one cluster at the same time. Leave out -n.")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--cluster-kubeconfig"):
        config.hook.pytest_deselected(items=[item for item in items if not item.get_closest_marker("any_cluster")])
        items[:] = [item for item in items if item.get_closest_marker("any_cluster")]


@pytest.fixture(scope="session")
def control_plane():
    """A real API server with controllers. It has no node and no lws, and is not reset between tests."""
    with ControlPlane() as plane:
        plane.start_controllers()
        yield plane


@pytest.fixture(scope="session")
def sandbox():
    with Sandbox(programs=PROGRAMS) as started:
        yield started


@pytest.fixture
def make_cluster(sandbox):
    """Like `cluster`, for a test that edits the objects before they are installed."""
    with ExitStack() as stack:
        yield lambda edit: stack.enter_context(closing(Cluster.fresh(sandbox, edit)))


@pytest.fixture
def cluster(request):
    """lws as `kubectl apply` installs it, with one running workload."""
    yield from _existing_or(request, Cluster.fresh)


@pytest.fixture
def helm_cluster(request):
    """lws as part of the Helm release llmaz. Choose Helm 4 by `mark.helm(4)` or an indirect parameter."""
    marker = request.node.get_closest_marker("helm")
    major = getattr(request, "param", marker.args[0] if marker else 3)
    yield from _existing_or(request, lambda sandbox: Cluster.fresh_from_helm(sandbox, major))


@pytest.fixture
def in_config_maps(monkeypatch):
    """The tests' own Helm keeps its records in ConfigMaps. List it before a fixture that installs."""
    monkeypatch.setattr(Cluster, "helm_driver", "configmap")


@pytest.fixture
def migrate(request):
    """Runs the command on whichever cluster the test has, and fails unless it exits with `expect`."""
    name = "helm_cluster" if "helm_cluster" in request.fixturenames else "cluster"
    return request.getfixturevalue(name).migrate


def _existing_or(request, fresh):
    kubeconfig = request.config.getoption("--cluster-kubeconfig")
    with closing(Cluster(kubeconfig) if kubeconfig else fresh(request.getfixturevalue("sandbox"))) as cluster:
        yield cluster
        if kubeconfig:
            cluster.migrate("rollback", "--yes")
