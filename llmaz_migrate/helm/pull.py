"""`helm pull`, also where the user's cache of the repository is older than the version."""

from llmaz_migrate.helm.program import Helm, HelmFailed, Workdir, workdir


def pull(helm: Helm, work: Workdir, reference: str, version: str, flags: list[str]) -> None:
    """Downloads the chart into the work folder. A newer index goes to a private cache, and not to the user's."""
    words = ["pull", f"--destination={work.folder}", *([f"--version={version}"] if version else []), *flags]
    try:
        helm.run(work, *words, "--", reference)
    except HelmFailed as failure:
        name, slash, _ = reference.partition("/")
        if not (version and slash and "://" not in reference and "helm repo update" in str(failure)):
            raise
        configured = [flag for flag in flags if flag.startswith("--repository-config=")]
        with workdir() as cache:
            private = f"--repository-cache={cache.folder}"
            helm.run(work, "repo", "update", private, *configured, "--", name)
            helm.run(work, *words, private, "--", reference)
