"""The environment that puts a program on the simulated device (docs/simulator.md).

For a shell: `env $(python3 tests/sim/device.py) SIM_FAULTS=... COMMAND`.
"""

import os
import sys
from collections import Counter
from pathlib import Path

BUILD = Path(os.environ.get("CUDNNWATCH_BUILD", Path(__file__).resolve().parents[2] / "build"))
CACHE = Path(os.environ.get("CUDNNWATCH_CACHE", Path.home() / ".cache" / "cudnnwatch"))
LIBRARIES = BUILD / "sim" / "lib"
FRAMEWORK_LIBRARIES = BUILD / "sim" / "lib-frameworks"

RTX_2080_TI = "Simulated RTX 2080 Ti:7.5:11G"
RTX_3090 = "Simulated RTX 3090:8.6:24G"
GTX_1080 = "Simulated GTX 1080:6.1:8G"


def python(framework):
    """The interpreter that scripts/frameworks.sh installed under that name."""
    assert (CACHE / framework / ".installed").exists(), f"run scripts/frameworks.sh {framework}"
    return CACHE / framework / "bin" / "python"


def environment(*faults, gpus=(RTX_2080_TI,), others=(), frameworks=False, **settings):
    """The variables to add. `others` holds (GPU, pid, size); any other keyword sets SIM_KEYWORD."""
    libraries = FRAMEWORK_LIBRARIES if frameworks else LIBRARIES
    assert libraries.is_dir(), f"run make {'sim-frameworks' if frameworks else 'sim'}"
    return {
        "TRITON_LIBCUDA_PATH": str(libraries),  # Triton links its launcher against the driver
        "LD_AUDIT": str(BUILD / "sim" / "redirect.so"),
        "SIM_LIBRARIES": str(libraries),
        "SIM_FAULTS": ";".join(faults),
        "SIM_GPUS": ",".join(gpus),
        "SIM_OTHERS": ",".join(":".join(map(str, other)) for other in others),
    } | {f"SIM_{name.upper()}": str(value) for name, value in settings.items()}


def counts(path):
    """How often each function was called, from the file that `counts=` named."""
    total = Counter()
    for line in Path(path).read_text().splitlines():
        name, count = line.split()
        total[name] += int(count)
    return total


if __name__ == "__main__":
    variables = environment(frameworks="--frameworks" in sys.argv)
    needed = "LD_AUDIT", "SIM_LIBRARIES", "TRITON_LIBCUDA_PATH"
    print(*(f"{name}={variables[name]}" for name in needed))
