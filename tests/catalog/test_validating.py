"""What `validate` finds beyond a plan's form."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from llmaz_migrate.catalog import loader
from llmaz_migrate.catalog.parameters import resolve
from llmaz_migrate.cli.app import app

SAMPLES = sorted((Path(__file__).parents[1] / "formats/samples").glob("*/plan.yaml"))
SWITCH = "type: boolean\n    default: false"


def validated(plan):
    result = CliRunner().invoke(app, ["validate", str(plan)], catch_exceptions=False)
    return result.exit_code, " ".join(result.output.split())


@pytest.fixture
def edited(tmp_path):
    def write(name, right, wrong):
        text = loader.locate(name).read_text()
        assert right in text
        (file := tmp_path / "plan.yaml").write_text(text.replace(right, wrong, 1))
        return str(file)

    return write


@pytest.mark.parametrize("plan", [*loader.built_in_names(), *SAMPLES], ids=lambda plan: str(plan)[-24:])
def test_built_in_plans_and_those_of_earlier_versions_are_valid(plan):
    code, said = validated(plan)
    assert code == 0, said


@pytest.mark.parametrize(
    ("name", "right", "wrong", "told"),
    [
        ("llmaz-v0.1.4", "plan: move-lws", "plan: move-lsw", "Did you mean 'move-lws'?"),
        ("llmaz-v0.1.4", "plan: move-lws", "plan: protect-crds", "of the kind protect, not move"),
        ("llmaz-v0.1.4", "new: lws.replicaCount", "new: lsw.replicaCount", "'lsw.replicaCount' is not in values.known"),
        ("llmaz-v0.1.3", "old: prometheus.enable", "old: prometeus.enable", "the values of any previous release"),
        ("llmaz-v0.1.4", "switch: leaderWorkerSet.enabled", "switch: leaderWorkerSet.on", "operator.switch:"),
        ("llmaz-v0.1.4", "  llmaz: ", "  lmaz: ", "is not the release's product"),
        ("llmaz-v0.1.4", "new: lws.replicaCount", "new: leaderWorkerSet", "is the section that holds"),
        ("move-lws", "bundled_with: {llmaz", "bundled_with: {lmaz", "Did you mean 'llmaz'?"),
        ("llmaz-v0.1.4", "previous: 0.1.3", "previous: 0.1.4", "0.1.4 is not before 0.1.4"),
        ("separate-services", "operator_plan: move-lws", "operator_plan: move-lsw", "Did you mean 'move-lws'?"),
        ("llmaz-config", "value: globalConfig.configData", "value: globalConfig.data", "config.value:"),
        ("move-lws", "  shared-endpoints:", "  shared-endpoint:", "is not the code of a check"),
        ("move-lws", "${to-namespace}", "${to-namspace}", "Did you mean 'to-namespace'?"),
        ("move-lws", "  delete-namespace:", "  delete-namespaces:", "nothing reads this parameter"),
        ("move-lws", "  lws: ", "  lsw: ", "is not the operator's name"),
        ("move-lws", SWITCH, "type: text\n    default: never", "'never' is not true or false"),
        ("move-lws", "[surge, recreate]", "[surge, recreat]", "'recreat' is not one of surge, recreate"),
        ("move-lws", "  name: lws", "  name: lws\u200b", "zero width space (U+200B)"),
        ("move-lws", "kind: move", "kind: move\u00a0", ":3: the no-break space (U+00A0) in column 11"),
    ],
)
def test_a_name_that_leads_nowhere_is_refused(edited, name, right, wrong, told):
    code, said = validated(edited(name, right, wrong))
    assert code == 2 and told in said, said


@pytest.mark.parametrize("type_", ["boolean", "text", "name", "choice\n    choices: ['no', 'off', 'false', 'yes']"])
@pytest.mark.parametrize(("default", "meant"), [('"no"', False), ("off", False), ('"false"', False), ("yes", True)])
def test_a_switch_means_what_it_says_whatever_type_it_is_given(edited, type_, default, meant):
    plan = loader.load(edited("move-lws", SWITCH, f"type: {type_}\n    default: {default}"))
    assert resolve(plan.all_parameters, {})["delete-namespace"] is meant
    assert resolve(plan.all_parameters, {"delete-namespace": "no"})["delete-namespace"] is False


def test_a_stored_plan_loads_whatever_has_become_of_what_it_names(edited):
    plan = loader.load(edited("llmaz-v0.1.4", "plan: move-lws", "plan: gone.yaml"))
    assert loader.from_stored(plan.model_dump(mode="json")) == plan
