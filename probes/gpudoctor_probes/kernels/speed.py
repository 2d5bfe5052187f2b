"""The speed of a matrix product."""

import contextlib
import time
from functools import partial
from typing import Any, Callable, Dict

from gpudoctor_probes.adapters.ops import Ops
from gpudoctor_probes.kernels.checking import Step, expect, small_integers
from gpudoctor_probes.machine.device_clock import Stopwatch, device_stopwatch, primary_context
from gpudoctor_probes.machine.libcuda import Libcuda
from gpudoctor_probes.supervision.failures import StatusError, Unsupported

TILE, SMALL, LARGE = 16, 512, 4096
SECONDS, MOST_ROUNDS, MOST_PRODUCTS = 1.0, 40, 64


def speed(ops: Ops, step: Step) -> Dict[str, Any]:
    """In TFLOPS. The CPU is only a control, and gets the small size."""
    step("clock")
    if not ops.keeps_tensors():
        raise Unsupported("this framework copies its tensors for every operation, so the copies would be timed")
    if ops.device == "cpu":
        return {"figures": {"matmul-float32": best_rate(ops, step, host_stopwatch, SMALL, "float32")}}
    dtype = "float16" if ops.supports("float16") else "float32"
    with contextlib.ExitStack() as stack:
        try:  # each framework works in the primary context, so the driver's events time them all alike
            cuda = Libcuda()
            stack.enter_context(primary_context(cuda, int(ops.device[4:])))
            stopwatch = stack.enter_context(device_stopwatch(cuda))
        except (OSError, StatusError) as error:  # which is not the framework's doing
            raise Unsupported(f"the device's clock cannot be read ({error})") from None
        rate = best_rate(ops, step, stopwatch, SMALL, dtype)
        if rate * 1e12 * SECONDS > 2 * LARGE**3:  # a card that is too slow for that keeps its first figure
            rate = best_rate(ops, step, stopwatch, LARGE, dtype)
    return {"figures": {"matmul-" + dtype: rate}}


def host_stopwatch(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def best_rate(ops: Ops, step: Step, stopwatch: Stopwatch, size: int, dtype: str) -> float:
    step(f"matmul-{size}")
    left, right, repeats = small_integers(TILE * TILE, 3), small_integers(TILE * TILE, 5), size // TILE
    a, b = (ops.tile(ops.tensor(values, [TILE, TILE], dtype), [repeats, repeats]) for values in (left, right))
    row = [repeats * sum(left[i] * right[i * TILE + column] for i in range(TILE)) for column in range(TILE)]
    expect(ops.values(ops.matmul(a, b)[:1]), row * repeats, 0.01 * max(map(abs, row)))  # it also loads the library

    def multiply(count: int) -> None:
        for _ in range(count):
            product = ops.matmul(a, b)
        ops.values(product[:1, :1])
        ops.synchronize()

    count, best = 1, 0.0
    deadline = time.perf_counter() + SECONDS
    for _ in range(MOST_ROUNDS):
        spent = stopwatch(partial(multiply, count))
        best = max(best, 2 * size**3 * count / spent / 1e12)
        if time.perf_counter() > deadline:
            break
        count = min(MOST_PRODUCTS, count * 4) if spent < SECONDS / 20 else count
    return float(f"{best:.3g}")
