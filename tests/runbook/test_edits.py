import json
import subprocess

import pytest

from llmaz_migrate.model import kinds
from llmaz_migrate.model.patches import merged
from llmaz_migrate.runbook.by_hand import tools_block
from llmaz_migrate.sandbox import binaries

SAVED = kinds.SERVICE.new("it", "here", spec={"selector": {"app": "a"}})


def annotated_by(manager, key="note"):
    entry = {"manager": manager, "fieldsV1": {"f:metadata": {"f:annotations": {".": {}, f"f:{key}": {}}}}}
    return {"metadata": {"annotations": {key: "x"}, "managedFields": [entry]}}


@pytest.mark.parametrize(
    ("patch", "is_edit"),
    [
        ({"spec": {"selector": {"app": "b"}}}, True),
        (annotated_by("kubectl-annotate"), True),
        (annotated_by("argocd-controller"), True),
        (annotated_by("cloud-controller-manager"), False),
        (annotated_by("helm", "meta.helm.sh/release-name"), False),
    ],
)
def test_a_page_tells_a_users_edit_from_a_controllers_write(patch, is_edit):
    program = ". as $now | editable($now) != ($saved | editable($now))"
    library = tools_block("", {}, program).partition("<< 'JQ'\n")[2].partition("\nJQ\n")[0]
    command = [binaries.binary("jq"), "--argjson", "saved", json.dumps(SAVED), library + program]
    done = subprocess.run(command, input=json.dumps(merged(SAVED, patch)).encode(), stdout=subprocess.PIPE, check=True)
    assert json.loads(done.stdout) == is_edit
