"""Pod programs that only tests use: the end of an image's name, and MODULE:FUNCTION."""

PROGRAMS = {
    "crash:1": "tests.support.programs:crash",
    "hook:1": "tests.support.programs:succeed",
    "kube-scheduler": "tests.lease.scheduler:run",
    "herder": "tests.guard.herder:run",
    "widgets:1": "tests.support.widgets.operator:run",
    "cert-manager:1": "tests.support.widgets.cert_manager:run",
}


def crash(container):
    container.log.append("fatal: cannot reach hunter2-hunter2")
    return 1


def succeed(_container):
    return 0
