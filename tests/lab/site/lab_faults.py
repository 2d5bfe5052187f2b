"""Faults injected into a real framework. Each is a dictionary:

op: import, matmul, conv, floordiv, mod, or in torch attention.
effect: segfault, exit, hang, flood, babble, orphan, wrong, nan, raise or sticky (every later operation raises too).
message: what is raised.
device: a prefix, such as `gpu` or `gpu:1`; any device if absent.
only: autotune, cudnn, flash, preload, or a pattern such as `10` of the processes that it strikes (needs `counter`).
"""

import contextlib
import ctypes
import os
import subprocess
import sys
import time

from lab_gpus import state

MESSAGE = "CUDA error: unspecified launch failure"


def before_import(faults):
    for fault in faults:
        if fault["op"] == "import":
            strike(fault)


def inject(module, faults):
    for fault in faults:
        for op, (owner, name) in places(module).items() if fault["op"] != "import" else ():
            if op == fault["op"] or fault["effect"] == "sticky":
                setattr(owner, name, spoiled(getattr(owner, name), fault, module, op))


def places(module):
    if module.__name__ == "mxnet":
        nd, array = module.nd, module.nd.NDArray
        functions = {"matmul": (nd, "FullyConnected"), "conv": (nd, "Convolution")}
        return dict(functions, floordiv=(array, "__truediv__"), mod=(array, "__mod__"))
    functions = {"matmul": (module, "matmul"), "conv": (module.nn.functional, "conv2d")}
    if module.__name__ == "torch":
        functions["attention"] = (module.nn.functional, "scaled_dot_product_attention")
    return dict(functions, floordiv=(module.Tensor, "__floordiv__"), mod=(module.Tensor, "__mod__"))


def spoiled(function, fault, module, op):
    def call(*arguments, **options):
        if state.get("poisoned") or (op == fault["op"] and applies(fault, module, options)):
            if fault["effect"] in ("wrong", "nan"):
                return function(*arguments, **options) + (1 if fault["effect"] == "wrong" else float("nan"))
            strike(fault)
        return function(*arguments, **options)

    return call


def applies(fault, module, options):
    only = fault.get("only")
    if not state["device"].startswith(fault.get("device", "")):
        return False
    if only == "autotune" and module.__name__ == "mxnet":
        return options.get("cudnn_tune") != "off" and os.environ.get("MXNET_CUDNN_AUTOTUNE_DEFAULT") != "0"
    if only == "autotune" and module.__name__ == "paddle":
        return state["flags"].get("FLAGS_cudnn_exhaustive_search")
    if only in ("autotune", "cudnn"):
        return module.backends.cudnn.enabled and (only == "cudnn" or module._C._get_cudnn_benchmark())
    if only == "flash":
        return module.backends.cuda.flash_sdp_enabled()
    if only == "preload":
        return "LD_PRELOAD" in os.environ
    if only and "turn" not in state:
        with open(fault["counter"], "a") as file:
            state["turn"] = file.tell()
            file.write(".")
    return not only or only[state["turn"] % len(only)] == "1"


def strike(fault):
    effect = fault["effect"]
    if effect in ("orphan", "hang"):  # which also leaves a descendant that has escaped the process group
        subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"], start_new_session=True)
    if effect == "segfault":
        ctypes.string_at(0)
    elif effect == "exit":
        os.write(2, b"Cannot go on.\n")
        os._exit(255)
    elif effect == "hang":
        time.sleep(600)
    elif effect in ("flood", "babble"):
        for _ in range(3000 if effect == "babble" else 10**9):
            with contextlib.suppress(OSError):
                os.write(1, b'{"end": {}}\n\xff\x00noise ' * 3000)
    elif effect in ("raise", "sticky"):
        state["poisoned"] = effect == "sticky"
        raise RuntimeError(fault.get("message", MESSAGE))
