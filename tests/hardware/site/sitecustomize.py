"""The lab's sitecustomize, and a GPU that can be made to fail, to rehearse the hardware suite on torch's CPU build.

The messages are those of a CUDA build. LAB also holds `ledger`, a folder in which each process notes its GPU memory.
"""

import ctypes
import os
import runpy
import sys

SITE = os.path.join(os.path.dirname(__file__), "..", "..", "lab", "site")
sys.path.append(SITE)
LAB = runpy.run_path(os.path.join(SITE, "sitecustomize.py"))["LAB"]
TOTAL, CONTEXT, GIB = 81559 << 20, 520 << 20, 1 << 30
ADVICE = (
    "\nCUDA kernel errors might be asynchronously reported at some other API call, so the stacktrace below might be"
    " incorrect.\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1\n"
    "Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.\n"
)
FORKED = (
    "Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing, you must use the 'spawn' start"
    " method"
)
LABEL = (
    "/pytorch/aten/src/ATen/native/cuda/Loss.cu:245: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0],"
    " thread: [2,0,0] Assertion `t >= 0 && t < n_classes` failed."
)
own = {"bytes": 0, "pid": None}


def held_by_others():
    living = [pid for pid in os.listdir(LAB["ledger"]) if os.path.exists(f"/proc/{pid}") and int(pid) != os.getpid()]
    return [int(os.readlink(os.path.join(LAB["ledger"], pid))) + CONTEXT for pid in living]


def free_bytes():
    return TOTAL - sum(held_by_others()) - CONTEXT - own["bytes"]


def start_cuda():
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        raise RuntimeError("No CUDA GPUs are available")
    if own["pid"] not in (None, os.getpid()):
        raise RuntimeError(FORKED)
    own["pid"] = os.getpid()


def allocate(torch, size):
    if size > free_bytes():
        raise torch.OutOfMemoryError(
            f"CUDA out of memory. Tried to allocate {size / GIB:.2f} GiB. GPU 0 has a total capacity of"
            f" {TOTAL / GIB:.2f} GiB of which {free_bytes() / GIB:.2f} GiB is free. "
            + "".join(f"Process 71 has {it / GIB:.2f} GiB memory in use. " for it in held_by_others())
            + f"Including non-PyTorch memory, this process has {(own['bytes'] + CONTEXT) / GIB:.2f} GiB memory in use."
            f" Of the allocated memory {own['bytes'] / GIB:.2f} GiB is allocated by PyTorch, and 0 bytes is reserved by"
            " PyTorch but unallocated. If reserved but unallocated memory is large try setting"
            " PYTORCH_ALLOC_CONF=expandable_segments:True to avoid fragmentation."
        )
    own["bytes"] += size
    note = os.path.join(LAB["ledger"], str(os.getpid()))
    if os.path.islink(note):
        os.unlink(note)
    os.symlink(str(own["bytes"]), note)


def fallible(pretend):
    def pretend_torch(torch, count):
        pretend(torch, count)
        functional = torch.nn.functional
        to, empty, cross_entropy, conv2d = torch.Tensor.to, torch.empty, functional.cross_entropy, functional.conv2d
        load_library = torch.ops.load_library

        def moved(self, *arguments, **options):
            if arguments[:1] == ("cuda",):
                start_cuda()
            return to(self, *arguments, **options)

        def allocated(*sizes, device=None, **options):
            return allocate(torch, *sizes) if device == "cuda" else empty(*sizes, device=device, **options)

        def loss(scores, labels):
            if labels.max() >= scores.shape[1]:
                print(LABEL, file=sys.stderr)
                raise torch.AcceleratorError("CUDA error: device-side assert triggered" + ADVICE)
            return cross_entropy(scores, labels)

        def searched(*arguments):
            if torch._C._get_cudnn_benchmark() and free_bytes() < 80 << 20:
                raise RuntimeError("FIND was unable to find an engine to execute this computation")
            return conv2d(*arguments)

        def synchronize():
            if ctypes.CDLL("libcuda.so.1").cuCtxSynchronize() == 700:
                raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered" + ADVICE)

        def loaded(path):
            load_library(path)
            really = torch.ops.elsewhere.launch

            def launch():
                try:
                    really()
                except RuntimeError as error:  # NVIDIA's runtime cannot get past a simulated driver
                    assert str(error).startswith("CUDA error: ")
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

            torch.ops.elsewhere.launch = launch

        torch.Tensor.to, torch.empty, functional.cross_entropy, functional.conv2d = moved, allocated, loss, searched
        torch.cuda.mem_get_info, torch.cuda.synchronize = lambda: (free_bytes(), TOTAL), synchronize
        torch.ops.load_library = loaded

    return pretend_torch


lab_gpus = __import__("lab_gpus")
lab_gpus.pretend_torch = fallible(lab_gpus.pretend_torch)
if held_by_others():  # the driver sees them too
    os.environ["SIM_DRIVER"] = f"processes=1;free_mib={(free_bytes() + CONTEXT) >> 20};" + os.environ["SIM_DRIVER"]
