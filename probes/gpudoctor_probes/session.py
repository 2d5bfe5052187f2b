"""One framework under supervision: imported once, and again only after a failure has spoiled its process."""

import os
from typing import Any, Dict, List, NamedTuple, Optional

from gpudoctor_probes.changes import packed_changes, variables_of
from gpudoctor_probes.installs import KNOWN
from gpudoctor_probes.supervision.failures import Failure
from gpudoctor_probes.supervision.supervisor import Changes, Outcome, Supervisor, Worker

Run = Dict[str, Any]  # a snapshot's KernelRun

_OF_A_RUN = ("seconds", "figures", "variants")  # of all that a task notes
_STATUSES = {"crash": "crashed", "timeout": "timeout", "internal": "skipped"}
# These would take most of a GPU's memory on first use.
_NO_PREALLOCATION: Changes = {
    "FLAGS_allocator_strategy": "auto_growth",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
# These keep a framework that would open every GPU from opening any. TensorFlow's complaint about it would mislead.
_CPU_ONLY: Dict[str, Changes] = {
    "tensorflow": {"CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "3"},
    "jax": {"JAX_PLATFORMS": "cpu"},
}
# Only its log says why TensorFlow lists no GPU, and many people have turned that down.
_SAY_WHY: Dict[str, Changes] = {"tensorflow": {"TF_CPP_MIN_LOG_LEVEL": "0"}}


class Settings(NamedTuple):
    """How a framework is run. The defaults leave it as the user has it."""

    variables: Changes = {}
    off: List[str] = []
    workspace_mib: Optional[int] = None


def with_capped_workspace(mebibytes: int) -> Settings:
    """A lower limit of the user's own stays."""
    variables: Changes = {}
    for name in variables_of(packed_changes()["workspace-limit"], None, {}):
        own = os.environ.get(name, "")
        variables[name] = own if own.isdigit() and int(own) < mebibytes else str(mebibytes)
    return Settings(variables, workspace_mib=mebibytes)


def kernel_run(kernel: str, framework: str, device: str, outcome: Outcome) -> Run:
    run = {"name": kernel, "framework": framework, "device": device}
    failure = outcome.failure
    if failure:
        reason = _gist(failure["message"])
        status = _STATUSES.get(failure["kind"], "failed")
        return dict(run, status=status, step=failure["step"], reason=reason, failure=failure)
    if outcome.skipped:
        return dict(run, status="skipped", reason=outcome.skipped)
    return dict(run, status="passed", **{name: outcome.notes[name] for name in _OF_A_RUN if name in outcome.notes})


def _gist(message: str) -> str:
    """MXNet and Paddle put a stack before their message."""
    lines = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    stated = [line for line in lines if "Error: " in line and "Traceback" not in line]
    return (stated or lines)[0][:300]


def has_failed(run: Run) -> bool:
    return run["status"] not in ("passed", "skipped")


def skipped_run(kernel: str, framework: str, device: str, reason: str) -> Run:
    return kernel_run(kernel, framework, device, Outcome({}, skipped=reason))


class Session:
    def __init__(self, supervisor: Supervisor, name: str, settings: Settings) -> None:
        """The import starts at once, and goes on while the caller does other things."""
        self.name = name
        self.notes: Dict[str, Any] = {}
        self.import_failure: Optional[Failure] = None
        self._supervisor, self._settings = supervisor, settings
        self._shown: Optional[List[str]] = ["cpu"] if KNOWN[name].confined else None
        self._worker, self._importing = self._start(), True

    def show(self, devices: Optional[List[str]]) -> None:
        """From now on it sees only these devices, numbered from 0, or with None all. That takes a fresh process."""
        if devices != self._shown:
            self._worker.stop()
            self._shown, self._importing = devices, False

    def imported(self) -> bool:
        """Have a sound process ready. An import that failed is not tried again."""
        if not self._importing and not self._worker.running and not self.import_failure:
            self._worker, self._importing = self._start(), True
        if self._importing:
            outcome, self._importing = self._worker.outcome(), False
            self._keep(outcome)
            self.import_failure = outcome.failure
        return not self.import_failure

    def ask(self, task: str, **arguments: Any) -> Outcome:
        if not self.imported():
            return Outcome({}, skipped=f"{self.name} cannot be imported")
        outcome = self._worker.perform(f"framework_tasks.{task}", name=self.name, **arguments)
        self._keep(outcome)
        return outcome

    def run(self, kernel: str, device: str, case: Dict[str, Any]) -> Run:
        off, workspace = self._settings.off, self._settings.workspace_mib
        own = device
        if KNOWN[self.name].confined:
            peers = [peer for peer in case.get("peers", ()) if peer != "cpu"]
            self.show([device, *peers])
            own = "cpu" if device == "cpu" else "gpu:0"
            case = dict(case, peers=[f"gpu:{i + 1}" for i in range(len(peers))]) if peers else case
        outcome = self.ask("run_kernel", kernel=kernel, device=own, case=case, off=off, workspace=workspace)
        return kernel_run(kernel, self.name, device, outcome)

    def close(self) -> None:
        self._worker.stop()

    def _start(self) -> Worker:
        changes = dict(_NO_PREALLOCATION, **self._settings.variables)
        changes.update(self._confinement())
        worker = self._supervisor.start(changes)
        worker.send("framework_tasks.import_framework", name=self.name, scratch=self._supervisor.scratch)
        return worker

    def _confinement(self) -> Changes:
        if self._shown == ["cpu"]:
            return _CPU_ONLY.get(self.name, {})
        if self._shown is None:
            return _SAY_WHY.get(self.name, {})
        ordinals, chosen = [int(device[4:]) for device in self._shown], os.environ.get("CUDA_VISIBLE_DEVICES")
        entries = chosen.split(",") if chosen else []  # the user's own list is what gave the GPUs their ordinals
        visible = ",".join(entries[it].strip() if it < len(entries) else str(it) for it in ordinals)
        return dict(_SAY_WHY.get(self.name, {}), CUDA_VISIBLE_DEVICES=visible)

    def _keep(self, outcome: Outcome) -> None:
        libraries = sorted({*self.notes.get("libraries", ()), *outcome.notes.get("libraries", ())})
        self.notes.update(outcome.notes, libraries=libraries)
        for name in (*_OF_A_RUN, "aid"):
            self.notes.pop(name, None)
