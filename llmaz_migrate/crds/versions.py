"""The versions that a CRD serves and stores."""

from llmaz_migrate.model import kinds
from llmaz_migrate.model.frozen import Frozen
from llmaz_migrate.model.live import Live
from llmaz_migrate.model.objects import Kind, Obj, dig, name_of


class Versions(Frozen):
    names: tuple[str, ...]
    served: tuple[str, ...]
    storage: str

    @staticmethod
    def of(crd: Obj) -> "Versions":
        listed = sorted(crd["spec"]["versions"], key=lambda each: each["name"])
        return Versions(
            names=tuple(each["name"] for each in listed),
            served=tuple(each["name"] for each in listed if each.get("served")),
            storage=next((each["name"] for each in listed if each.get("storage")), ""),
        )

    def dropped_by(self, later: "Versions") -> list[str]:
        return [name for name in self.names if name not in later.names]

    def shares(self, other: "Versions") -> bool:
        return not {*self.names}.isdisjoint(other.names)

    def holder(self, later: "Versions") -> str:
        """The storage version while this CRD is updated to `later`: one that both have, if there is one."""
        preferred = (self.storage, later.storage, *self.served)
        return next((name for name in preferred if name in self.names and name in later.names), later.storage)


def interim_storage(found: Obj, wanted: Obj) -> str:
    """The storage version during the update. A conversion webhook that is removed must first convert to the last."""
    now, later = Versions.of(found), Versions.of(wanted)
    loses_webhook = has_webhook(found) and not has_webhook(wanted)
    return later.storage if loses_webhook and later.storage in now.served else now.holder(later)


def kind_in(crd: Obj, version: str = "") -> Kind | None:
    """The CRD's Kind, by default in the storage version, which needs no conversion. None if the CRD serves nothing."""
    versions, spec = Versions.of(crd), crd["spec"]
    served = [name for name in (version, versions.storage, *versions.served) if name in versions.served]
    return Kind(f"{spec['group']}/{served[0]}", spec["names"]["kind"]) if served else None


def stored_versions(crd: Obj) -> list[str]:
    return list(dig(crd, "status", "storedVersions", default=[]))


def has_webhook(crd: Obj) -> bool:
    return bool(dig(crd, "spec", "conversion", "strategy") == "Webhook")


def without_schemas(live: Live, name: str) -> Obj | None:
    """The CRD without its schemas, which is much cheaper to read again."""
    return next((crd for crd in live.find(kinds.CRD) if name_of(crd) == name), None)
