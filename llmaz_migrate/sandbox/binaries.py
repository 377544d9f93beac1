"""The programs that the sandbox runs, installed from conda-forge into the user's cache on first use."""

import asyncio
import fcntl
import os
import re
import shutil
from pathlib import Path

from llmaz_migrate.errors import MigrateError

_SERVER = "kubernetes-server 1.34.*"
_HELM = {3: "kubernetes-helm 3.19.*", 4: "kubernetes-helm 4.*"}
_PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": _SERVER,
    "kube-controller-manager": _SERVER,
    "kube-scheduler": _SERVER,
    "kubectl": "kubernetes-client 1.34.*",
    "jq": "jq",
    "helmfile": "helmfile",
}
_OWN_BINARIES = (
    "Or set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver, kube-controller-manager and kube-scheduler."
)


def binary(name: str) -> Path:
    """The program from KUBEBUILDER_ASSETS if it is there, otherwise from the cache."""
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if assets and (given := shutil.which(name, path=assets)):
        return Path(given).absolute()
    return _installed(_PACKAGES[name]) / name


def helm(major: int = 3) -> Path:
    return _installed(_HELM[major]) / "helm"


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()


def _installed(spec: str) -> Path:
    prefix = cache_home() / "llmaz-migrate" / re.sub(r"\W+", "-", spec).strip("-")
    complete = prefix / ".complete"
    if not complete.exists():
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with (prefix.parent / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not complete.exists():
                    shutil.rmtree(prefix, ignore_errors=True)  # what a killed install left
                    _install(spec, prefix)
                    complete.touch()
        except OSError as error:
            raise MigrateError(
                f"Cannot install {spec} into {prefix.parent}: {error.strerror}.",
                "Set XDG_CACHE_HOME to a writable folder with 2 GB free.",
            ) from error
    return prefix / "bin"


def _install(spec: str, prefix: Path) -> None:
    try:
        import rattler
    except ImportError as error:
        raise MigrateError(
            "The sandbox needs py-rattler to download Kubernetes, and it is not installed.",
            f"In a clone of llmaz-migrate, run: pip install '.[demo]'. {_OWN_BINARIES}",
        ) from error

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=prefix.parent / "index")
        records = await rattler.solve(
            ["conda-forge"], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        raise MigrateError(
            f"Cannot install {spec} from conda-forge: {error}",
            f"Check the network and run it again. {_OWN_BINARIES}",
        ) from error
