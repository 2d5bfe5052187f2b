"""The statuses, kernels and trials that a rule may name. A misspelt one would load, and then never match."""

import difflib
import re
from collections.abc import Collection, Iterable
from functools import cache
from typing import get_args

from gpudoctor.assets import probe_module
from gpudoctor.matrix.changes import changes
from gpudoctor.matrix.conditions import fits
from gpudoctor.matrix.rule import Rule
from gpudoctor.matrix.tables.files import read_table
from gpudoctor.model.snapshot import FailureKind

_STAGES = ("nvml", "nvml-gpu", "driver", "import", "cudnn-load", "gpu", "echo", "driver-kernel", "kernel", "cpu-kernel")
_OWN = {
    "kernel-log": ("line",),
    "old": ("xid", "reset", "recovery", "settled"),
    "small-kernel": ("no-memory",),
    "invalid": ("empty", "k", "too-small"),
    "case": ("asymmetric",),
}
_NUMBER = re.compile(r"[\d*?\[\]!-]+")
# CUDA and NVML add names with every release, and one that the table lacks stands for itself.
_NUMBER_OR_NAME = re.compile(r"[\dA-Z_*?\[\]!-]+")


def check_vocabulary(rule: Rule) -> None:
    """Raise ValueError for a name that nothing can ever match."""
    for status in rule.statuses:
        _check_status(status)
    catalogue = probe_module("kernels.catalogue")
    for kernel in rule.kernels:
        _require("kernels", kernel, [*catalogue.OPERATIONS, catalogue.DRIVER_KERNEL], "a kernel")
    for trial in filter(None, (remedy.trial for remedy in rule.remedies)):
        _require("remedies.trial", trial, changes(), "a trial")


def _check_status(status: str) -> None:
    family, _, code = status.partition(":")
    listed, patterns = _families()
    families = [name for name in {*listed, *patterns} if fits(name, family)]
    if not families:
        _require("statuses", status, [f"{name}:{code}" for name in {*listed, *patterns}], "a status")
    is_open = any(name in patterns and patterns[name].fullmatch(code) for name in families)
    known = [f"{name}:{it}" for name in families for it in listed.get(name, ())]
    if not is_open and not any(fits(it, status) for it in known):
        _require("statuses", status, known, "a status")


@cache
def _families() -> tuple[dict[str, Iterable[str]], dict[str, re.Pattern[str]]]:
    """The codes that each family lists, and the form of those that it takes unlisted."""
    listed: dict[str, Iterable[str]] = {**dict.fromkeys(_STAGES, get_args(FailureKind)), **_OWN}
    groups = (*read_table("xids")["groups"], "other", "ended", "settled")
    patterns = {f"xid-{group}": _NUMBER for group in groups}
    for name, library in read_table("statuses")["libraries"].items():
        listed[name] = (*listed.get(name, ()), *library.get("codes", ()), *library.get("others", ()))
        if "others" not in library and ("named" in library or "numbered" in library):
            patterns[name] = _NUMBER_OR_NAME
    return listed, patterns


def _require(key: str, name: str, known: Collection[str], kind: str) -> None:
    if name not in known:
        near = difflib.get_close_matches(name, sorted(known), n=1)
        raise ValueError(f"{key}: {name[:80]!r} is not {kind}" + (f"; did you mean {near[0]}?" if near else ""))
