"""Copies to, from and within a card through the bare driver: timed on the device, and checked."""

import contextlib
import ctypes
import os
from typing import Any, Callable, Dict, List, Optional

from gpudoctor_probes.machine.device_clock import Stopwatch, device_stopwatch, primary_context
from gpudoctor_probes.machine.gpu_health import pcie_link
from gpudoctor_probes.machine.libcuda import Libcuda
from gpudoctor_probes.machine.nvml_calls import handle_of, nvml
from gpudoctor_probes.supervision.failures import StatusError, Unsupported, WrongValues
from gpudoctor_probes.supervision.journal import Journal

BLOCK_MIB = 256  # twice the largest L2 cache, so that it is the memory that is timed
_OUT_OF_MEMORY = 2
_SECONDS_A_DIRECTION, _MOST_COPIES = 0.4, 100  # an idle card needs a moment to raise its clocks and its link


def probe_speed(journal: Journal, ordinal: int, card: Optional[int]) -> None:
    """`card` is its index in NVML. Notes `figures`, and `link` as it is under the load."""
    journal.step("prepare")
    cuda = Libcuda()
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(primary_context(cuda, ordinal))
            stopwatch = stack.enter_context(device_stopwatch(cuda))
            size = ctypes.c_size_t(BLOCK_MIB << 20)
            first, second = (cuda.get(ctypes.c_uint64, "cuMemAlloc", size) for _ in range(2))
            stack.callback(lambda: [cuda.status_of("cuMemFree", block) for block in (first, second)])
            host = cuda.get(ctypes.c_void_p, "cuMemAllocHost", size)  # pinned, or the host's own copying is timed too
            stack.callback(cuda.status_of, "cuMemFreeHost", host)
        except StatusError as error:
            if error.code == _OUT_OF_MEMORY:
                raise Unsupported(f"there is no room for its buffers ({error})") from None
            raise
        pattern = os.urandom(1 << 20)
        places = [host.value + (number << 20) for number in range(BLOCK_MIB)]
        for place in places:
            ctypes.memmove(place, pattern, len(pattern))
        figures: Dict[str, float] = {}
        journal.step("to-gpu")
        figures["to-gpu"] = _best_rate(stopwatch, lambda: cuda.call("cuMemcpyHtoD", first, host, size))
        _note_link(journal, card)
        journal.step("within-gpu")
        figures["within-gpu"] = _best_rate(stopwatch, lambda: cuda.call("cuMemcpyDtoD", second, first, size))
        journal.step("from-gpu")
        ctypes.memset(host, 0, size.value)
        figures["from-gpu"] = _best_rate(stopwatch, lambda: cuda.call("cuMemcpyDtoH", host, second, size))
        changed = sum(ctypes.string_at(place, len(pattern)) != pattern for place in places)
        if changed:
            raise WrongValues(f"{changed} of {BLOCK_MIB} MiB came back changed from a copy to the GPU and back")
        journal.note(figures=figures)


def _best_rate(stopwatch: Stopwatch, copy: Callable[[], Any]) -> float:
    """In GB/s. The best is what the hardware can do: anything else that happens meanwhile only slows it."""
    times: List[float] = []
    while len(times) < 2 or (sum(times) < _SECONDS_A_DIRECTION and len(times) < _MOST_COPIES):
        times.append(stopwatch(copy))
    return round((BLOCK_MIB << 20) / min(times) / 1e9, 2)


def _note_link(journal: Journal, card: Optional[int]) -> None:
    """A link stays at its working speed for seconds after a load."""
    if card is not None:
        with contextlib.suppress(StatusError, nvml.NVMLError):
            journal.note(link=pcie_link(handle_of(card)))
