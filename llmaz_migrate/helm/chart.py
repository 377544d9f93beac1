"""A chart, with the values and flags that it is rendered with."""

from llmaz_migrate.helm.overlay import Overlay
from llmaz_migrate.helm.pins import Pin
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.redaction import without_credentials


class Chart(Frozen):
    """All that Helm needs to render the release again. Its flags and values may hold secrets."""

    reference: str
    version: str
    release: str = ""
    namespace: str = ""
    flags: tuple[tuple[str, ...], ...] = ()
    """The user's Helm flags: each a name with its value, if it takes one."""
    values: tuple[str, ...] = ()
    """YAML texts. A later one overrides an earlier one."""
    directory: str = ""
    """Where the user's post-renderer runs."""
    overlay: Overlay | None = None
    """The edits of the GitOps tool that owns the release."""
    pins: tuple[Pin, ...] = ()
    """Generated passwords, with their live values."""

    @property
    def shown(self) -> str:
        return without_credentials(self.reference)
