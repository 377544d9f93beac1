import json
import subprocess

from llmaz_migrate.helm.field_owners import transfer_fields
from llmaz_migrate.model import kinds, marks
from llmaz_migrate.runbook.by_hand import tools_block
from llmaz_migrate.sandbox import binaries


def entry(manager, operation, fields):
    return {
        "manager": manager,
        "operation": operation,
        "apiVersion": "v1",
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    }


def test_a_page_gives_helm_the_same_fields_as_apply():
    port = {".": {}, "f:port": {}, "f:protocol": {}}
    ours = {
        "f:metadata": {
            "f:annotations": {".": {}, "f:helm.sh/resource-policy": {}},
            "f:finalizers": {'v:"recorded"': {}, 'v:"other"': {}},
        },
        "f:spec": {
            "f:ports": {'k:{"port":443,"protocol":"TCP"}': port, 'k:{"port":80,"protocol":"TCP"}': port},
            "f:selector": {},
            "f:type": {},
        },
    }
    other, helms = entry("colleague", "Update", {"f:status": {}}), entry("helm", "Apply", {"f:spec": {"f:kept": {}}})
    said = {"metadata": {"annotations": marks.KEEP, "finalizers": ["recorded"]}}
    recorded = kinds.SERVICE.new("it", "here", spec={"ports": [{"port": 443}], "selector": {"a": "b"}}, **said)
    manifest = [kinds.SERVICE.new("it", "elsewhere"), kinds.SECRET.new("it", "here"), recorded]
    program = "given_to_helm($manager; recorded_in($manifest; $namespace)).metadata.managedFields"
    library = tools_block("", {}, program).partition("<< 'JQ'\n")[2].partition("\nJQ\n")[0]
    options = ["--arg", "manager", marks.FIELD_MANAGER, "--arg", "namespace", "here"]
    command = [binaries.binary("jq"), *options, "--argjson", "manifest", json.dumps(manifest), library + program]

    for earlier in ([other], [other, helms]):
        entries = [*earlier, entry(marks.FIELD_MANAGER, "Update", ours)]
        live = kinds.SERVICE.new("it", "here", metadata={"uid": "1", "resourceVersion": "1", "managedFields": entries})
        (change,) = transfer_fields("helm", live, recorded)

        printed = subprocess.run(command, input=json.dumps(live).encode(), stdout=subprocess.PIPE, check=True).stdout
        assert json.loads(printed) == change.after["metadata"]["managedFields"]
