"""One small function through the framework's compiler."""

from typing import Any

from gpudoctor_probes.adapters.ops import Ops
from gpudoctor_probes.kernels.checking import Step, expect, small_integers

ROWS, COLUMNS = 32, 96


def scaled_sums(x: Any, y: Any) -> Any:
    return (x * 3 + y * y).sum(1)


def compiled(ops: Ops, step: Step) -> None:
    step("copy")
    function = ops.compile(scaled_sums)
    left, right = small_integers(ROWS * COLUMNS, 3), small_integers(ROWS * COLUMNS, 5)
    x, y = ops.tensor(left, [ROWS, COLUMNS]), ops.tensor(right, [ROWS, COLUMNS])
    step("compile")
    result = function(x, y)
    step("run")
    terms = [left[i] * 3 + right[i] ** 2 for i in range(len(left))]
    expect(ops.values(result), [sum(terms[row * COLUMNS : (row + 1) * COLUMNS]) for row in range(ROWS)])
