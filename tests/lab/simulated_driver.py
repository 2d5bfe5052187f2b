"""NVML and libcuda, simulated at the library boundary. `driver/scenario.h` says how they are steered."""

import hashlib
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock

from tests.lab import downloads

SOURCES = Path(__file__).with_name("driver")
FLAGS = ("-shared", "-O1", "-Wall", "-Werror", "-Wno-unused-function", "-Wno-deprecated-declarations")
MINGW, ARM_GCC = "x86_64-w64-mingw32-gcc", "aarch64-linux-gnu-gcc"


def include_folder():
    return downloads.get("nvidia-headers") / "nvidia" / "cu13" / "include"


def _built(names, compiler, linking, variant=""):
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.iterdir()))).hexdigest()[:12]
    folder, headers = downloads.CACHE / f"simulated-driver-{compiler}{variant}-{digest}", include_folder()
    with FileLock(downloads.CACHE / "simulated-driver.lock"):
        folder.mkdir(exist_ok=True)
        for source, name in zip(("nvml.c", "cuda.c"), names, strict=True):
            if not (folder / name).exists():
                argv = [compiler, *FLAGS, "-I", headers, SOURCES / source, "-o", folder / name, *linking(name)]
                subprocess.run(argv, check=True)
    return folder


@cache
def library_folder(compiler="cc", *, old=False):
    """An `old` driver lacks the newer functions altogether."""
    names = ("libnvidia-ml.so.1", "libcuda.so.1")
    defines = ["-DOLD_DRIVER"] * old
    return _built(names, compiler, lambda name: ("-fPIC", f"-Wl,-Bsymbolic,-soname,{name}", "-ldl", *defines), *defines)


@cache
def dll_folder():
    """The same driver for Windows."""
    return _built(("nvml.dll", "nvcuda.dll"), MINGW, lambda _name: ("-DNVML_LIB_EXPORT", "-static-libgcc"))


def scenario(**settings):
    """`gpu1={"lost": 1}` sets a key for one GPU."""
    flat = {key: value for key, value in settings.items() if not isinstance(value, dict)}
    for gpu in settings.keys() - flat.keys():
        flat |= {f"{gpu}.{key}": value for key, value in settings[gpu].items()}
    return "".join(f"{key}={value};" for key, value in flat.items())


def variables(*, old=False, **settings):
    """The environment that makes a process use it. With no settings it is one healthy RTX 4090."""
    return {"LD_LIBRARY_PATH": str(library_folder(old=old)), "SIM_DRIVER": scenario(**settings)}
