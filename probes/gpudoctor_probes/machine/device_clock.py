"""A GPU's context, and a stopwatch that runs on the GPU itself."""

import contextlib
import ctypes
from typing import Any, Callable, Iterator

from gpudoctor_probes.machine.libcuda import Libcuda
from gpudoctor_probes.supervision.failures import Unsupported

Stopwatch = Callable[[Callable[[], Any]], float]  # does the work, and gives its seconds


@contextlib.contextmanager
def primary_context(cuda: Libcuda, ordinal: int) -> Iterator[None]:
    """The context that frameworks use too. When its last user leaves, its modules and memory are freed."""
    cuda.call("cuInit", 0)
    device = cuda.get(ctypes.c_int, "cuDeviceGet", ordinal)
    context = cuda.get(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", device)
    try:
        cuda.call("cuCtxSetCurrent", context)
        yield
    finally:
        cuda.status_of("cuDevicePrimaryCtxRelease", device)


@contextlib.contextmanager
def device_stopwatch(cuda: Libcuda) -> Iterator[Stopwatch]:
    """In the current context. Work on any stream but the default one must have finished when its function returns."""
    if not cuda.has("cuEventCreate"):
        raise Unsupported("this driver has no events to time with")
    start, end = (cuda.get(ctypes.c_void_p, "cuEventCreate", 0) for _ in range(2))

    def seconds_of(work: Callable[[], Any]) -> float:
        cuda.call("cuEventRecord", start, None)
        cuda.call("cuEventSynchronize", start)  # or Windows could hold it back in a batch until after the work
        work()
        cuda.call("cuEventRecord", end, None)
        cuda.call("cuEventSynchronize", end)
        milliseconds = cuda.get(ctypes.c_float, "cuEventElapsedTime", start, end).value
        if not milliseconds > 0:
            raise Unsupported("the device's events measured no time")
        return float(milliseconds / 1000)

    try:
        yield seconds_of
    finally:
        for event in (start, end):
            cuda.status_of("cuEventDestroy", event)
