import json

import jsonschema
import pytest
import yaml

from llmaz_migrate.catalog import loader
from tests.docs.generated import FILES, ROOT


@pytest.mark.parametrize("path", FILES)
def test_a_generated_file_is_current(path):
    assert (ROOT / path).read_text() == FILES[path](), "run: python -m tests.docs.generated"


@pytest.fixture(scope="module")
def editor():
    schema = json.loads((ROOT / "plans/plan.schema.json").read_text())
    dialect = jsonschema.validators.validator_for(schema)
    dialect.check_schema(schema)
    return dialect(schema)


@pytest.mark.parametrize("name", loader.built_in_names())
def test_an_editor_accepts_each_built_in_plan_and_marks_a_wrong_key(editor, name):
    plan = yaml.safe_load(loader.locate(name).read_text())

    editor.validate(plan)
    with pytest.raises(jsonschema.ValidationError):
        editor.validate(plan | {"stepz": []})
