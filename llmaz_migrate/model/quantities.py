"""Resource quantities. The Kubernetes client has a parser, but importing it takes longer than a whole `plan`."""

import re
from decimal import Decimal

from llmaz_migrate.model.objects import Obj, dig

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def quantity(text: object) -> Decimal:
    """The number in a quantity that the API server has accepted."""
    suffix = re.sub(r".*[\d.]", "", str(text))
    number = Decimal(str(text).removesuffix(suffix))
    return number * (1024 ** (_BINARY.index(suffix) + 1) if suffix in _BINARY else Decimal(10) ** _DECIMAL[suffix])


def requested(pod_spec: Obj, resource: str) -> Decimal:
    """A pod's effective request, as the scheduler counts it. A limit with no request counts as the request."""

    def of(container: Obj) -> Decimal:
        limit = dig(container, "resources", "limits", resource, default=0)
        return quantity(dig(container, "resources", "requests", resource, default=limit))

    init_containers = dig(pod_spec, "initContainers", default=[])
    sidecars = [container for container in init_containers if container.get("restartPolicy") == "Always"]
    running = sum(map(of, (*pod_spec["containers"], *sidecars)), Decimal(0))
    return max([running, *map(of, init_containers)]) + quantity(dig(pod_spec, "overhead", resource, default=0))
