"""Convolution, of any size: inputs and weights are periodic, so plain Python works out each distinct sum once."""

from functools import lru_cache
from typing import Any, List, Sequence, Tuple

from gpudoctor_probes.adapters.ops import Ops
from gpudoctor_probes.kernels.checking import Step, expect
from gpudoctor_probes.kernels.geometry import Padding, per_axis, windows

PERIOD = 4  # along every axis
# cuDNN may convolve through Winograd's or Fourier's transform, which rounds even small integers. With periodic
# inputs the errors add up in phase, to about 0.5% of the largest result under TF32 and fp16, whatever its size.
ROUNDING = {"float64": 1e-6, "float32": 0.015, "float16": 0.02, "bfloat16": 0.05}
FLOAT16_LIMIT = 60000  # a sum near 65504 may round to infinity


def pixel(channel: int, row: int, column: int) -> int:
    return (channel % PERIOD * 5 + row % PERIOD * 3 + (column % PERIOD + 1) * (row % PERIOD + 2)) % 4 - 1


def weight(output: int, channel: int, row: int, column: int) -> int:
    return (output % PERIOD * 2 + channel % PERIOD + row * row + column * (output % PERIOD + 1)) % 4 - 1


def tolerance_for(wanted: Sequence[float], terms: int, dtype: str) -> float:
    return float(0.25 + ROUNDING[dtype] * max(max(map(abs, wanted)), terms**0.5))


def conv(
    ops: Ops,
    step: Step,
    shape: Sequence[int] = (2, 3, 12, 10),
    channels: int = 4,
    kernel: Sequence[int] = (3, 3),
    stride: Sequence[int] = (1, 1),
    padding: Padding = (1, 1),
    dtype: str = "float32",
    backward: bool = True,
    label: str = "",
) -> None:
    """Of each result, the first four channels of the last sample are checked."""
    batch, depth, height, width = shape
    rows, columns = (windows(shape[2 + i], kernel[i], stride[i], per_axis(padding)[i]) for i in (0, 1))
    period, outputs, inputs = range(PERIOD), range(min(channels, PERIOD)), range(min(depth, PERIOD))

    def periodic(values: List[int], tile: List[int], sizes: Sequence[int]) -> Any:
        whole = ops.tile(ops.tensor(values, tile, dtype), [-(-sizes[i] // tile[i]) for i in range(4)])
        return whole[: sizes[0], : sizes[1], : sizes[2], : sizes[3]]

    def check(result: Any, wanted: List[int], terms: int) -> None:
        got = ops.values(result)
        if dtype != "float16" or max(map(abs, wanted)) < FLOAT16_LIMIT:
            expect(got, wanted, tolerance_for(wanted, terms, dtype))

    step(label + "copy")
    pixels = [pixel(c, i, j) for c in period for i in period for j in period]
    x = periodic(pixels, [1, PERIOD, PERIOD, PERIOD], shape)
    taps = [(i, j) for i in range(kernel[0]) for j in range(kernel[1])]
    weights = [weight(o, c, i, j) for o in period for c in period for i, j in taps]
    w = periodic(weights, [PERIOD, PERIOD, *kernel], [channels, depth, *kernel])
    ops.synchronize()
    step(label + "forward")
    y = ops.conv(x, w, stride, padding)
    wanted = convolved(depth, outputs, phases(rows, height), phases(columns, width))
    check(y[batch - 1 : batch, : len(outputs)], wanted, depth * len(taps))
    if backward:
        step(label + "backward")
        dx, dw = ops.conv_gradients(x, w, stride, padding)  # of the sum of y
        wanted = input_gradient(channels, inputs, taps_over(rows, height), taps_over(columns, width))
        check(dx[batch - 1 : batch, : len(inputs)], wanted, channels * len(taps))
        wanted = weight_gradient(inputs, taps, phases(rows, height), phases(columns, width))
        check(dw[: len(outputs), : len(inputs)], [batch * it for it in wanted] * len(outputs), batch * height * width)


def autotune(ops: Ops, step: Step, **case: Any) -> None:
    step("search-on")
    ops.autotune()
    if case:
        conv(ops, step, **case)
    else:  # not conv's own sizes, for which torch would reuse the algorithm that it chose without a search
        conv(ops, step, shape=(2, 3, 14, 10))
        conv(ops, step, shape=(1, 3, 512, 512), channels=2, backward=False, label="large-")


Phases = List[Tuple[int, ...]]


def phases(spans: List[range], size: int) -> Phases:
    """For each output along an axis, where each tap falls in the period; -1 in the padding."""
    return [tuple(i % PERIOD if 0 <= i < size else -1 for i in span) for span in spans]


def taps_over(spans: List[range], size: int) -> Phases:
    """For each input along an axis, the taps that meet it."""
    return [tuple(i - span.start for span in spans if i in span) for i in range(size)]


def convolved(depth: int, outputs: range, rows: Phases, columns: Phases) -> List[int]:
    @lru_cache(None)
    def value(o: int, row: Tuple[int, ...], column: Tuple[int, ...]) -> int:
        met = [(i, r, j, c) for i, r in enumerate(row) for j, c in enumerate(column) if r >= 0 and c >= 0]
        repeats = [len(range(d, depth, PERIOD)) for d in range(PERIOD)]
        return sum(repeats[d] * pixel(d, r, c) * weight(o, d, i, j) for d in range(PERIOD) for i, r, j, c in met)

    lines = {(o, row): [value(o, row, column) for column in columns] for o in outputs for row in set(rows)}
    return [it for o in outputs for row in rows for it in lines[o, row]]


def input_gradient(channels: int, inputs: range, rows: Phases, columns: Phases) -> List[int]:
    @lru_cache(None)
    def value(c: int, row: Tuple[int, ...], column: Tuple[int, ...]) -> int:
        return sum(weight(o, c, i, j) for o in range(channels) for i in row for j in column)

    return [value(c, row, column) for c in inputs for row in rows for column in columns]


def weight_gradient(inputs: range, taps: List[Tuple[int, int]], rows: Phases, columns: Phases) -> List[int]:
    def counts(axis: Phases, tap: int) -> List[Tuple[int, int]]:
        return [(phase, sum(span[tap] == phase for span in axis)) for phase in range(PERIOD)]

    return [
        sum(pixel(d, r, c) * m * n for r, m in counts(rows, i) for c, n in counts(columns, j))
        for d in inputs
        for i, j in taps
    ]
