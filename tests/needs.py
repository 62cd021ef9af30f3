"""What some tests need of the machine. Without it they are skipped, but in CI they fail."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")


def require(present, what):
    if not present:
        import pytest  # the benchmarks share these helpers, and run without it

        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@functools.cache
def works(*prefix):
    return subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0


def privileged(*prefix):
    """Returns a command prefix that changes user, capabilities or namespaces."""
    require(works(*prefix), f"the rights to run {' '.join(prefix[:2])}")
    return list(prefix)


def with_mounts(script):
    """A prefix that runs the job in a mount namespace of its own, after `script`."""
    user = ["--map-root-user"] if os.geteuid() else []
    return [
        *privileged("unshare", *user, "--mount"),
        "sh",
        "-ec",
        f'{script}; exec "$@"',
        "-",
    ]


def program(name):
    require(shutil.which(name), name)
    return name


def ptrace():
    """The right to read a process that is not the reader's child."""
    require(os.geteuid() == 0 or not YAMA.exists() or int(YAMA.read_text()) == 0, "ptrace rights")
