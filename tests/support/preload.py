"""What every command would compute at its start. The fork server does it once, by importing this module."""

import gc
import importlib
import os
import pkgutil

import typer.main

import llmaz_migrate
from llmaz_migrate.catalog import loader
from llmaz_migrate.cli.app import app
from llmaz_migrate.model.frozen import Frozen


def _build_validators(base):
    for model in base.__subclasses__():
        model.model_rebuild()
        _build_validators(model)


for module in pkgutil.walk_packages(llmaz_migrate.__path__, "llmaz_migrate."):
    if "sandbox" not in module.name and "__main__" not in module.name:
        importlib.import_module(module.name)
_build_validators(Frozen)
os.environ.pop(loader.PLANS_VARIABLE, None)  # it may name a faulty plan of the test that starts the server
for name in loader.built_in_names():
    loader.read(name)
typer.main.get_command(app)
gc.freeze()  # a collection in a child would copy every page that it shares with the server
