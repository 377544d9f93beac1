import json
import shutil
import subprocess

from llmaz_migrate.runbook.by_hand import tools_block
from llmaz_migrate.sandbox import binaries


def test_a_page_brings_its_own_membership_test_since_that_of_jq_1_6_differs(tmp_path):
    program = "[IN(.now; .before, .first), IN(.now; .before, .now)]"
    library = tools_block("", {}, program).partition("<< 'JQ'\n")[2].partition("\nJQ\n")[0]
    (tmp_path / "tools.jq").write_text(library)

    assert "def IN(" in library
    for jq in filter(None, (binaries.binary("jq"), shutil.which("jq"))):  # a distribution's may be 1.6
        command = [jq, "-L", tmp_path, f'include "tools"; {program}']
        done = subprocess.run(command, input=b'{"now": "c", "before": "b", "first": "a"}', capture_output=True)
        assert json.loads(done.stdout) == [False, True]
