"""The driver and its GPUs through NVML: what each card is, and who uses it."""

import contextlib
import re
import sys
from typing import Any, Dict, List, Optional

from gpudoctor_probes.machine.gpu_health import health_queries
from gpudoctor_probes.machine.libraries import file_of
from gpudoctor_probes.machine.nvml_calls import (
    LIBRARY_NOT_FOUND,
    NOT_FOUND,
    Query,
    ask,
    first_of,
    handle_of,
    nvml,
    status_error,
    text_of,
)
from gpudoctor_probes.supervision.journal import Journal

_COMPUTE_MODES = {0: "default", 1: "exclusive", 2: "prohibited", 3: "exclusive"}
_MAX_HOLDERS = 8


def probe_driver(journal: Journal) -> None:
    journal.step("nvmlInit")
    try:
        nvml.nvmlInit()
    except nvml.NVMLError as error:
        journal.note(status=error.value, library=_library())
        if error.value == LIBRARY_NOT_FOUND:  # normal on older Jetsons and wherever there is no driver
            return
        raise status_error("nvmlInit", error) from None
    journal.note(status=0, library=_library())
    queries: List[Query] = [
        ("driver", lambda: text_of(nvml.nvmlSystemGetDriverVersion())),
        ("cuda_level", nvml.nvmlSystemGetCudaDriverVersion),
        ("count", nvml.nvmlDeviceGetCount),
    ]
    ask(journal, queries)


def probe_gpu(journal: Journal, index: int) -> None:
    journal.step("handle")
    gpu = handle_of(index)
    queries: List[Query] = [
        ("name", lambda: text_of(nvml.nvmlDeviceGetName(gpu))),
        ("uuid", lambda: _uuid(gpu)),
        ("pci_address", lambda: _address(nvml.nvmlDeviceGetPciInfo(gpu))),
        ("compute", lambda: "{}.{}".format(*nvml.nvmlDeviceGetCudaComputeCapability(gpu))),
        ("memory_total_mib", lambda: nvml.nvmlDeviceGetMemoryInfo(gpu).total >> 20),
        ("memory_free_mib", lambda: nvml.nvmlDeviceGetMemoryInfo(gpu).free >> 20),
        ("compute_mode", lambda: _COMPUTE_MODES.get(nvml.nvmlDeviceGetComputeMode(gpu))),
        ("processes", lambda: len(_jobs(gpu))),
        ("holders", lambda: _holders(gpu)),
        ("utilization", lambda: nvml.nvmlDeviceGetUtilizationRates(gpu).gpu),
        ("performance_state", lambda: nvml.nvmlDeviceGetPerformanceState(gpu)),
        ("mig", lambda: bool(nvml.nvmlDeviceGetMigMode(gpu)[0])),
        ("mig_devices", lambda: _mig_devices(gpu)),
    ]
    ask(journal, queries + health_queries(gpu))


def _library() -> Any:
    return file_of(nvml.nvmlLib, "nvmlShutdown") if nvml.nvmlLib else None


def _uuid(gpu: Any) -> str:
    uuid = text_of(nvml.nvmlDeviceGetUUID(gpu))
    return uuid if uuid.startswith(("GPU-", "MIG-")) else "GPU-" + uuid  # a Jetson's has no prefix, and CUDA's does


def _address(info: Any) -> str:
    written = re.fullmatch(r"(\w+):(\w+):(\w+)\.\d", text_of(info.busId))
    numbers = [int(part, 16) for part in written.groups()] if written else [info.domain, info.bus, info.device]
    return "{:04x}:{:02x}:{:02x}.0".format(*numbers)


def _processes(gpu: Any, kind: str) -> List[Any]:
    return list(first_of(gpu, *(f"nvmlDeviceGet{kind}RunningProcesses_v{version}" for version in (3, 2))))


def _jobs(gpu: Any) -> List[Any]:
    """Windows lists every program that draws a window as computing too, so those are left out there."""
    processes = _processes(gpu, "Compute")
    if sys.platform == "win32":
        with contextlib.suppress(nvml.NVMLError):
            drawing = {process.pid for process in _processes(gpu, "Graphics")}
            return [process for process in processes if process.pid not in drawing]
    return processes


def _holders(gpu: Any) -> List[Dict[str, Any]]:
    largest = sorted(_jobs(gpu), key=lambda process: -(process.usedGpuMemory or 0))[:_MAX_HOLDERS]
    return [
        {"pid": it.pid, "program": _program(it.pid), "memory_mib": it.usedGpuMemory and it.usedGpuMemory >> 20}
        for it in largest
    ]


def _program(pid: int) -> Optional[str]:
    """Its file's name alone: the folder and the arguments are another person's."""
    try:
        command = text_of(nvml.nvmlSystemGetProcessName(pid))
    except (nvml.NVMLError, UnicodeError):  # it is outside this container, or has just ended
        return None
    path = command if sys.platform == "win32" else command.partition(" ")[0]
    return re.split(r"[/\\]", path)[-1][:32] or None


def _mig_devices(gpu: Any) -> int:
    count = 0
    for slot in range(nvml.nvmlDeviceGetMaxMigDeviceCount(gpu)):
        try:
            nvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, slot)
            count += 1
        except nvml.NVMLError as error:
            if error.value != NOT_FOUND:
                raise
    return count
