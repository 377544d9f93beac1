"""The built-in plans of products: each action has a source, and each condition a case for either result."""

import jsonschema
import pytest
import yaml

from llmaz_migrate.catalog import kinds, loader
from llmaz_migrate.catalog.check_codes import CODES
from llmaz_migrate.errors import BadInput
from llmaz_migrate.kinds.validation import load_checked

FILES = sorted(loader.PRODUCTS.glob("*.yaml"))
each_product = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


@each_product
def test_a_product_is_valid_and_its_cases_have_their_results(path):
    assert load_checked(str(path), CODES).name == path.stem


@each_product
def test_each_action_and_rule_has_its_source(path):
    product = loader.at(path)
    rules = filter(None, (product.route, product.no_rollback, *(each.no_rollback for each in product.versions)))
    assert [str(each) for each in (*product.actions, *rules) if not each.source.startswith("https://")] == []


@each_product
def test_each_conditional_action_has_a_case_that_fires_and_one_that_does_not(path):
    conditional = (each for each in loader.at(path).actions if each.when or each.require or any(each.queries))
    assert [str(each) for each in conditional if not (each.cases and each.cases.fires and each.cases.passes)] == []


def test_an_editor_accepts_each_product():
    definitions = kinds.schema()["$defs"]
    editor = jsonschema.Draft202012Validator({"$ref": "#/$defs/ProductPlan", "$defs": definitions})
    faults = {
        path.stem: [each.message for each in editor.iter_errors(yaml.safe_load(path.read_text()))] for path in FILES
    }
    assert faults == {path.stem: [] for path in FILES}


def test_the_name_of_a_versions_plan_finds_its_product():
    assert loader.load("kueue-v0.16.0").name == "kueue"
    with pytest.raises(BadInput, match="neither a built-in plan nor a file"):
        loader.load("kueue-v0.16.99")
