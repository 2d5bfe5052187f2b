"""Scaled dot-product attention, through each of the framework's back ends."""

import math
from typing import Any, Dict, List, Tuple

from gpudoctor_probes.adapters.ops import Ops
from gpudoctor_probes.kernels.checking import Step, expect, small_integers
from gpudoctor_probes.supervision.failures import Unsupported

HEADS, LENGTH, WIDTH = 2, 64, 64  # sizes that every back end takes
TOLERANCE = 0.03  # the weights are rounded to fp16 before they are summed


def attention(ops: Ops, step: Step) -> Dict[str, Any]:
    """Causal, forward and backward. A back end that the build or the card lacks is passed over."""
    step("copy")
    back_ends = ops.attention_back_ends()
    inputs = [small_integers(HEADS * LENGTH * WIDTH, seed) for seed in (3, 5, 11)]
    dtype = "float32" if ops.device == "cpu" else "float16"
    query, key, value = (ops.tensor(it, [1, HEADS, LENGTH, WIDTH], dtype) for it in inputs)
    output, gradient = attended(*inputs)
    ran = []
    for back_end in back_ends:
        step(back_end)
        results = ops.attention(query, key, value, back_end)
        if results:
            expect(ops.values(results[0]), output, TOLERANCE)
            step(back_end + "-backward")
            expect(ops.values(results[1]), gradient, TOLERANCE * max(gradient) / 2)
            ran.append(back_end)
    if not ran:
        raise Unsupported("no back end of attention supports this device")
    return {"variants": ran}


def attended(query: List[int], key: List[int], value: List[int]) -> Tuple[List[float], List[float]]:
    """The output, and the gradient of its sum by the values."""
    queries, keys, values = ([it[i : i + WIDTH] for i in range(0, len(it), WIDTH)] for it in (query, key, value))
    output, received = [], [0.0] * len(values)
    for row in range(len(queries)):
        seen = range(row - row % LENGTH, row + 1)
        scores = {j: math.exp(sum(queries[row][i] * keys[j][i] for i in range(WIDTH)) / WIDTH**0.5) for j in seen}
        total = sum(scores.values())
        output += [sum(scores[j] * values[j][i] for j in seen) / total for i in range(WIDTH)]
        for j in seen:
            received[j] += scores[j] / total
    return output, [it for it in received for _ in range(WIDTH)]
