"""The nodes of a Slurm cluster, and a job's share of them, as Slurm lists them."""

import re
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from gpudoctor.model.errors import InputError

_SECONDS = 60
_GPUS = re.compile(r"(?:^|,)gpu(?::[^:,(]+)*:(\d+)")
_SHARE = re.compile(r"^\s*Nodes=(\S+) .*\bGRES=(\S*)", re.MULTILINE)
_WORKING = ("idle", "mixed", "allocated", "completing", "reserved", "planned")


class SlurmNode(NamedTuple):
    name: str
    partition: str
    state: str  # with a last character such as * for "not responding" or ~ for "powered down"
    gpus: int
    reason: str

    def obstacle(self, *, shares: bool, reserved: bool) -> str:
        """Why a new job would not start on it now. `shares`: the job asks for only some of a node's GPUs."""
        state = self.state.rstrip("*~#!%$@^-+")
        if self.state.endswith("*"):
            return f"is not responding to Slurm: its state is {state}"
        if self.state.endswith(("~", "%", "!")):
            return "is powered down"
        if state == "idle" or (state == "mixed" and shares) or (state in ("reserved", "maint") and reserved):
            return ""
        if state in _WORKING:
            return f"is in use: its state is {state}"
        return f"is {state}" + (f": {self.reason}" if self.reason not in ("", "none") else "")


def listed_nodes(selection: Sequence[str]) -> list[SlurmNode]:
    """`selection` holds options of sinfo. A node in several partitions is listed for the default one, or its first."""
    return nodes_in(_answer("sinfo", "--Node", "--noheader", "--format=%N|%P|%T|%G|%E", *selection))


def gpus_given_by_task(job: str) -> dict[str, int]:
    """How many GPUs a job has on each node, if it asked for them by task. A step then inherits only one task's."""
    details = _answer("scontrol", "--details", "show", "job", job)
    shares = _SHARE.findall(details) if re.search(r"TresPerTask=\S*gpu", details) else []
    return {
        name: sum(map(int, _GPUS.findall(resources)))
        for nodes, resources in shares
        for name in (_answer("scontrol", "show", "hostnames", nodes) if "[" in nodes else nodes)
        .replace(",", " ")
        .split()
    }


def _answer(*argv: str) -> str:
    try:
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", timeout=_SECONDS)
    except OSError as error:
        raise InputError(
            f"cannot run {argv[0]} ({error.strerror}): use a machine that can submit Slurm jobs"
        ) from error
    except subprocess.TimeoutExpired as error:
        raise InputError(f"{argv[0]} gave no answer in {_SECONDS} s") from error
    if done.returncode:
        raise InputError(f"{argv[0]} failed: {(done.stderr.strip().splitlines() or ['it gave no reason'])[-1]}")
    return done.stdout


def nodes_in(listing: str) -> list[SlurmNode]:
    nodes: dict[str, SlurmNode] = {}
    for line in listing.splitlines():
        if line.count("|") >= 4:
            name, partition, state, resources, reason = line.split("|", 4)
            if name not in nodes or partition.endswith("*"):
                gpus = sum(map(int, _GPUS.findall(resources)))
                nodes[name] = SlurmNode(name, partition.rstrip("*"), state, gpus, reason.strip())
    return list(nodes.values())
