"""The changes that trials make, from compat_matrix/changes.toml."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from gpudoctor.assets import asset, probe_module, read_toml
from gpudoctor.model.errors import InputError, first_fault
from gpudoctor.model.facts import FRAMEWORKS


def _framework(name: str) -> str:
    if name not in FRAMEWORKS:
        raise ValueError(f"{name!r} is not a framework")
    return name


FrameworkName = Annotated[str, AfterValidator(_framework)]


class Change(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    words: str
    set: dict[str, str] = {}
    unset: list[str] = []
    set_for: dict[FrameworkName, dict[str, str]] = {}
    append_for: dict[FrameworkName, dict[str, str]] = {}
    off: list[Literal["autotune", "cudnn", "tf32", "peer"]] = []
    workspace_mib: int | None = None
    by_hand: list[FrameworkName] = []

    def variables(self, framework: str | None, environ: Mapping[str, str | None]) -> dict[str, str | None]:
        """Those that this framework reads; with None, those of every framework. A value of None removes one."""
        return dict(probe_module("changes").variables_of(vars(self), framework, environ))


@cache
def changes() -> dict[str, Change]:
    path, loaded = asset("compat_matrix") / "changes.toml", {}
    for name, table in read_toml(path).items():
        try:
            loaded[name] = Change.model_validate(table)
        except ValidationError as error:
            raise InputError(f"{path}: {name}.{first_fault(error)}") from error
    return loaded
