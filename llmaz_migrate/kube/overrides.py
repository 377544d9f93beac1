"""Helm's --kube-* settings, which take precedence over the kubeconfig. Only `llmaz-helm` sets them."""

import os
from dataclasses import dataclass, field, replace

from llmaz_migrate.kube.kubeconfig import Entry
from llmaz_migrate.model.objects import Obj

# Each of Helm's flags, with the variable that gives its default.
VARIABLES = {
    "--kube-apiserver": "HELM_KUBEAPISERVER",
    "--kube-as-user": "HELM_KUBEASUSER",
    "--kube-ca-file": "HELM_KUBECAFILE",
    "--kube-insecure-skip-tls-verify": "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "--kube-tls-server-name": "HELM_KUBETLS_SERVER_NAME",
    "--kube-token": "HELM_KUBETOKEN",
}


@dataclass(frozen=True)
class Overrides:
    settings: dict[str, str] = field(default_factory=dict, repr=False)  # by flag; none is empty or false
    groups: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.settings or self.groups)

    @property
    def server(self) -> str:
        return self.settings.get("--kube-apiserver", "")

    @property
    def variables(self) -> dict[str, str]:
        """For Helm's environment. Other users of the machine could read a token on its command line."""
        return {VARIABLES[flag]: value for flag, value in self.settings.items()}

    @property
    def flags(self) -> list[str]:
        """For Helm's command line. HELM_KUBEASGROUPS cannot hold a group with a comma in its name."""
        return [f"--kube-as-group={group}" for group in self.groups]

    def cluster(self, entry: Entry) -> Entry:
        """The kubeconfig's cluster with these settings, by client-go's rules."""
        given, fields = self.settings.get, dict(entry.fields)
        authority, insecure = given("--kube-ca-file"), given("--kube-insecure-skip-tls-verify")
        if authority or insecure:
            fields["certificate-authority"] = authority and os.path.abspath(authority)
            fields["certificate-authority-data"] = None
            fields["insecure-skip-tls-verify"] = insecure
        if self.server or given("--kube-tls-server-name"):
            fields["tls-server-name"] = given("--kube-tls-server-name")
        return replace(entry, fields=fields | _only_set({"server": self.server}))

    def user(self, entry: Entry) -> Entry:
        given = self.settings.get
        fields = {"token": given("--kube-token"), "as": given("--kube-as-user"), "as-groups": list(self.groups)}
        return replace(entry, fields=entry.fields | _only_set(fields))


def _only_set(fields: Obj) -> Obj:
    return {key: value for key, value in fields.items() if value}


# As in Helm, they hold for the whole process. So no journal, saved plan or advice can contain them.
current = Overrides()
