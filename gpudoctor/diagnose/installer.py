"""Install and uninstall commands for the examined interpreter, through the installer that owns it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from gpudoctor.diagnose.shell import Shell
from gpudoctor.diagnose.subject import Subject

_CONDA_NAMES = {"torch": "pytorch"}


def name_of(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement, maxsplit=1)[0])


@dataclass(frozen=True)
class Installer:
    shell: Shell
    tool: str
    python: str | None
    prefix: str | None
    from_conda: frozenset[str]  # pip must not remove these behind conda's back

    @classmethod
    def of(cls, subject: Subject) -> "Installer":
        python = subject.snapshot.interpreter
        packages = python.packages if python else []
        return cls(
            Shell.of(subject),
            subject.text("python.installer") or "pip",
            subject.text("python.path"),
            python.prefix if python else None,
            frozenset(package.name for package in packages if package.installer == "conda"),
        )

    def install(self, requirements: Sequence[str], options: Sequence[str] = ()) -> str:
        if not options and set(map(name_of, requirements)) <= self.from_conda - set(_CONDA_NAMES):
            return self._conda("install", *requirements)
        return self._pip("install", *requirements, *options)

    def reinstall(self, requirements: Sequence[str], options: Sequence[str] = ()) -> str:
        again = "--reinstall" if self.tool == "uv" else "--force-reinstall"
        return self._pip("install", again, "--no-deps", *requirements, *options)

    def uninstall(self, names: Sequence[str]) -> str:
        by_conda = [_CONDA_NAMES.get(name, name) for name in names if name in self.from_conda]
        by_pip = [name for name in names if name not in self.from_conda]
        steps = [self._conda("remove", "--force", *by_conda)] if by_conda else []
        if by_pip:
            steps.append(self._pip("uninstall", *([] if self.tool == "uv" else ["-y"]), *by_pip))
        return self.shell.chain(steps)

    def _pip(self, verb: str, *words: str) -> str:
        if self.tool == "uv":
            return self.shell.run(["uv", "pip", verb, *(["--python", self.python] if self.python else []), *words])
        return self.shell.run([self.python or "python", "-m", "pip", verb, *words])

    def _conda(self, verb: str, *words: str) -> str:
        return self.shell.run(["conda", verb, *(["-p", self.prefix] if self.prefix else []), *words])
