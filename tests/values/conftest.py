import pytest
from typer.testing import CliRunner

from llmaz_migrate.cli.app import app


@pytest.fixture
def command(tmp_path):
    def run(*words, expect=0):
        nowhere = {"KUBECONFIG": str(tmp_path / "kubeconfig"), "KUBERNETES_SERVICE_HOST": None}
        result = CliRunner().invoke(app, [str(word) for word in words], env=nowhere, catch_exceptions=False)
        assert result.exit_code == expect, result.output
        return result.output

    return run
