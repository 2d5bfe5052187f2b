"""Where the probes and the compatibility matrix are: inside the package when installed, beside it in a checkout."""

import sys
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import tomli  # not tomllib, which is the same parser uncompiled, and takes three times as long over the rules

from gpudoctor.model.errors import InputError

MAX_TOML_BYTES = 1 << 20


def asset(name: Literal["probes", "compat_matrix"]) -> Path:
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name


@cache
def probe_module(name: str) -> ModuleType:
    """A module of the probes whose knowledge the CLI needs too, so that it exists once. They are plain Python."""
    if "gpudoctor_probes" not in sys.modules:
        # Not by way of sys.path, where the probes' folder would offer its `__main__` to our caller.
        spec = PathFinder.find_spec("gpudoctor_probes", [str(asset("probes"))])
        assert spec is not None
        sys.modules["gpudoctor_probes"] = module_from_spec(spec)
    return import_module(f"gpudoctor_probes.{name}")


def read_toml(path: Path) -> dict[str, Any]:
    """A data file of the matrix, or a site's own rule file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
        if len(content) > MAX_TOML_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_TOML_BYTES >> 20} MiB")
        utf16 = content[:2] in (b"\xff\xfe", b"\xfe\xff")
        return dict(tomli.loads(content.decode("utf-16" if utf16 else "utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
