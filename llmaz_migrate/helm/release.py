"""Which Helm release an object belongs to, and where its records are."""

from typing import Literal

from llmaz_migrate.model.frozen import Frozen

Driver = Literal["secret", "configmap"]


class ReleaseRef(Frozen):
    """The Helm release that owns the operator, and its deployed revision when the run began."""

    name: str
    namespace: str
    revision: int
    driver: Driver = "secret"
    """The storage driver. It is stored, since the shell that resumes may have another HELM_DRIVER."""
