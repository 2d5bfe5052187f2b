"""The tables of GPUs, speeds and builds, as cells of plain text that every format shows."""

from typing import NamedTuple

from gpudoctor.model.report import GpuRow, Report
from gpudoctor.model.snapshot import Framework

_STATES = {"problem": "FAIL", "untested": "not tested"}


class Table(NamedTuple):
    title: str
    heads: list[str]
    rows: list[list[str]]


def hardware_tables(report: Report, *, verbose: bool) -> list[Table]:
    """Those that have rows. A single GPU and the builds' details are shown only on request."""
    # The bare addresses of others' cards are left out.
    known = [gpu for gpu in report.gpus if gpu.model or gpu.state != "hidden"]
    gpus = known if verbose or len(known) > 1 else []
    installs = [it for it in report.snapshot.frameworks if verbose and it.state != "absent" and it.gpu_build]
    tables = [
        Table("GPUs", ["GPU", "Model", "Link", "Temp", "State", "Memory"], [_gpu_cells(gpu) for gpu in gpus]),
        _speeds(report.gpus),
        Table("Builds", ["Framework", "CUDA", "cuDNN", "NCCL", "Architectures"], list(map(_build_cells, installs))),
    ]
    return [table for table in tables if table.rows]


def _number(gpu: GpuRow) -> str:
    return gpu.name.removeprefix("GPU ")


def _gpu_cells(gpu: GpuRow) -> list[str]:
    model = (gpu.model or "").removeprefix("NVIDIA ").removeprefix("GeForce ")
    state = _STATES.get(gpu.state, gpu.state) + (", hidden" if not gpu.given and gpu.state != "hidden" else "")
    used = "" if gpu.memory_used_mib is None else f"{gpu.memory_used_mib / 1024:.0f}/"
    memory = f"{used}{gpu.memory_total_mib / 1024:.0f} GiB" if gpu.memory_total_mib else ""
    held = ": ".join(filter(None, [memory, ", ".join(gpu.held_by)]))
    heat = "" if gpu.temperature is None else f"{gpu.temperature} C"
    return [cell or "-" for cell in (_number(gpu), model, gpu.link, heat, state, held)]


def _speeds(gpus: list[GpuRow]) -> Table:
    timed = [gpu for gpu in gpus if gpu.speeds]
    values = [{(speed.name, speed.unit): speed.value for speed in gpu.speeds} for gpu in timed]
    kinds = dict.fromkeys(kind for own in values for kind in own)
    rows = [[*(f"{own[kind]:g}" if kind in own else "-" for own in values), "{1}, {0}".format(*kind)] for kind in kinds]
    return Table("Speed", [*(gpu.name for gpu in timed), "Measure"], rows)


def _build_cells(install: Framework) -> list[str]:
    def version(built: str | None, loaded: str | None) -> str | None:
        differs = built and loaded and not f"{loaded}.".startswith(f"{built}.")
        return f"{loaded} (built for {built})" if differs else loaded or built

    cuda, cudnn = version(install.cuda_built, install.cuda_loaded), version(install.cudnn_built, install.cudnn_loaded)
    return [cell or "-" for cell in (install.name, cuda, cudnn, install.nccl, " ".join(install.known_architectures))]
