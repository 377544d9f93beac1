from contextlib import closing

import pytest

from tests.as_helm.app import Apps


@pytest.fixture
def apps(request, sandbox):
    """With Helm 3, or the Helm of an indirect parameter."""
    with closing(Apps(sandbox, getattr(request, "param", 3))) as cluster:
        yield cluster
