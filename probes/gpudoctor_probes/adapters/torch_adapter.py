"""torch, from 1.0 on."""

import importlib.util
import os
import shutil
import sys
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

import torch
import torch.cuda.nccl

from gpudoctor_probes.adapters.ops import Ops, Tensor
from gpudoctor_probes.adapters.versions import cudnn_version, dotted, loaded_runtime
from gpudoctor_probes.kernels.geometry import Padding
from gpudoctor_probes.supervision.failures import Unsupported


def _of_cuda_build(read: Callable[[], Any]) -> Callable[[], Any]:
    return lambda: read() if torch.version.cuda else None


BUILD_FACTS: Dict[str, Callable[[], Any]] = {
    "version": lambda: str(torch.__version__),
    "gpu_build": lambda: bool(torch.version.cuda),
    "cuda_built": lambda: torch.version.cuda,
    "cuda_loaded": _of_cuda_build(loaded_runtime),
    "cudnn_built": _of_cuda_build(lambda: dotted(torch._C._cudnn.getCompileVersion())),
    # Unlike backends.cudnn.version(), this answers when the two versions clash.
    "cudnn_loaded": _of_cuda_build(lambda: dotted(torch._C._cudnn.getRuntimeVersion())),
    "nccl": _of_cuda_build(lambda: dotted(torch.cuda.nccl.version())),
    # Unlike cuda.get_arch_list(), this answers without a GPU.
    "architectures": _of_cuda_build(lambda: torch._C._cuda_getArchFlags().split()),
}


# As `SDPBackend` names them, and as the switches before torch 2.3 did.
ATTENTION_BACK_ENDS = {
    "math": ("MATH", "enable_math"),
    "flash": ("FLASH_ATTENTION", "enable_flash"),
    "efficient": ("EFFICIENT_ATTENTION", "enable_mem_efficient"),
    "cudnn": ("CUDNN_ATTENTION", None),
}


def loaded_cudnn() -> Optional[str]:
    return cudnn_version(torch.backends.cudnn.version())


def count_gpus() -> int:
    torch.cuda.init()  # is_available() would hide the reason, and device_count() may come from NVML
    return int(torch.cuda.device_count())


def release_of_torch() -> Tuple[int, ...]:
    return tuple(int(part) for part in torch.__version__.split(".")[:2])


class Adapter(Ops):
    def select(self) -> None:
        self.place = self.device.replace("gpu", "cuda")
        if self.device != "cpu":
            torch.cuda.set_device(torch.device(self.place))
        torch.backends.cudnn.benchmark = False
        if "cudnn" in self.off:
            torch.backends.cudnn.enabled = False
        if "tf32" in self.off and release_of_torch() >= (1, 7):
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    def tensor(self, values: Sequence[float], shape: Sequence[int], dtype: str = "float32") -> Tensor:
        if "16" in dtype and not self.supports(dtype):
            raise Unsupported(f"this build has no {dtype} on this device")
        return torch.tensor(values, dtype=getattr(torch, dtype)).reshape(shape).to(self.place)

    def values(self, x: Tensor) -> List[float]:
        self.synchronize()
        return list(x.detach().cpu().reshape(-1).tolist())

    def synchronize(self) -> None:
        if self.device != "cpu":
            torch.cuda.synchronize()

    def release(self) -> None:
        if self.device != "cpu":
            torch.cuda.empty_cache()

    def supports(self, dtype: str) -> bool:
        if self.device == "cpu":
            return release_of_torch() >= (2, 2)
        return dtype == "float16" or (release_of_torch() >= (1, 10) and torch.cuda.get_device_capability()[0] >= 8)

    def tile(self, x: Tensor, times: Sequence[int]) -> Tensor:
        return x.repeat(*times)

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return torch.matmul(a, b)

    def floor_divide(self, a: Tensor, b: Tensor) -> Tensor:
        return a // b if release_of_torch() >= (1, 5) else a / b  # which divided integers until then

    def shape(self, x: Tensor) -> Tensor:
        return torch.tensor(list(x.shape)).to(self.place)

    def topk(self, x: Tensor, k: int) -> Tuple[Tensor, Tensor]:
        values, indices = torch.topk(x, k)
        return values, indices

    def autotune(self) -> None:
        torch.backends.cudnn.benchmark = "autotune" not in self.off

    def conv(self, x: Tensor, w: Tensor, stride: Sequence[int], padding: Padding) -> Tensor:
        if padding == "same" and (max(stride) > 1 or release_of_torch() < (1, 9)):
            raise Unsupported('torch has "same" padding only from 1.9 on, and only for a stride of 1')
        padding = padding if isinstance(padding, str) else tuple(padding)
        return torch.nn.functional.conv2d(x.contiguous(), w.contiguous(), None, tuple(stride), padding)

    def conv_gradients(self, x: Tensor, w: Tensor, stride: Sequence[int], padding: Padding) -> Tuple[Tensor, Tensor]:
        x, w = x.clone().requires_grad_(), w.clone().requires_grad_()
        self.conv(x, w, stride, padding).sum().backward()
        return x.grad, w.grad

    def conv_transpose(self, x: Tensor, w: Tensor, stride: int) -> Tensor:
        return torch.nn.functional.conv_transpose2d(x, w, stride=stride)

    def batch_norm(self, x: Tensor, ones: Tensor, zeros: Tensor) -> Tensor:
        return torch.nn.functional.batch_norm(x, zeros.clone(), ones.clone(), ones, zeros, training=True)

    def rnn(self, x: Tensor, from_input: Tensor, from_state: Tensor) -> Tensor:
        layer = torch.nn.RNN(x.shape[2], x.shape[2], nonlinearity="relu", bias=False).to(self.place)
        layer.weight_ih_l0.data.copy_(from_input)
        layer.weight_hh_l0.data.copy_(from_state)
        return layer(x)[0]

    def fft(self, x: Tensor) -> Tuple[Tensor, Tensor]:
        if release_of_torch() < (1, 8):
            raise Unsupported("torch.fft came with 1.8")
        if self.device == "cpu" and release_of_torch() < (1, 10) and not torch.backends.mkl.is_available():
            raise Unsupported("before 1.10, torch has an FFT on the CPU only with MKL")  # which a Jetson lacks
        spectrum = torch.fft.fft(x)
        return spectrum.real, spectrum.imag

    def masked_select(self, x: Tensor, mask: Tensor) -> Tensor:
        return torch.masked_select(x, mask)

    def attention_back_ends(self) -> List[str]:
        if release_of_torch() < (2, 0):
            raise Unsupported("scaled_dot_product_attention came with torch 2.0")
        # Before 2.5 cuDNN's back end was off unless a variable asked for it.
        with_cudnn = release_of_torch() >= (2, 5) and "cudnn" not in self.off
        on_gpu = ["flash", "efficient", *["cudnn"] * with_cudnn]
        return ["math", *(on_gpu if self.device != "cpu" else ["flash"] * (release_of_torch() >= (2, 3)))]

    def attention(self, query: Tensor, key: Tensor, value: Tensor, back_end: str) -> Optional[Tuple[Tensor, Tensor]]:
        name, switch = ATTENTION_BACK_ENDS[back_end]
        if release_of_torch() >= (2, 3):
            module = importlib.import_module("torch.nn.attention")
            only = module.sdpa_kernel(getattr(module.SDPBackend, name))
        else:
            only = torch.backends.cuda.sdp_kernel(**{it: it == switch for _, it in ATTENTION_BACK_ENDS.values() if it})
        query, key, value = (it.clone().requires_grad_() for it in (query, key, value))
        try:
            with only:
                output = torch.nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        except RuntimeError as error:
            if "No available kernel" in str(error) or "No viable backend" in str(error):  # torch's own refusal
                return None
            raise
        output.backward(torch.ones_like(output))
        return output, value.grad

    def compile(self, function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        obstacle = self.obstacle_to_compiling()
        if obstacle:
            raise Unsupported(obstacle)
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # one function needs no pool of processes
        dynamo = importlib.import_module("torch._dynamo")
        if not getattr(dynamo, "is_dynamo_supported", lambda: True)():
            raise Unsupported("torch.compile of this release does not support this Python or this system")
        dynamo.reset()
        dynamo.config.suppress_errors = False  # or a failure would fall back to plain torch, and pass
        counts = dynamo.utils.counters["stats"]

        def checked(*arguments: Tensor) -> Tensor:
            before = counts["unique_graphs"]
            result = torch.compile(function)(*arguments)
            if counts["unique_graphs"] == before:
                raise Unsupported("torch.compile is turned off here, so nothing was compiled")
            return result

        return checked

    def obstacle_to_compiling(self) -> Optional[str]:
        """What the build or the machine never had. A Triton that cannot work is a failure, and is not listed here."""
        if release_of_torch() < (2, 0):
            return "torch.compile came with torch 2.0"
        if self.device == "cpu":
            compiler = os.environ.get("CXX") or {"win32": "cl", "darwin": "clang++"}.get(sys.platform, "g++")
            return (
                None if shutil.which(compiler) else "on the CPU torch.compile needs a C++ compiler, and none is found"
            )
        if torch.cuda.get_device_capability()[0] < 7:
            return "Triton needs compute capability 7.0 or higher"
        return None if importlib.util.find_spec("triton") else "Triton is not installed"

    def move(self, x: Tensor, device: str) -> Tensor:
        return (x.cpu() if "peer" in self.off else x).to(device.replace("gpu", "cuda"), copy=True)

    def all_reduce(self, parts: List[Tensor]) -> List[Tensor]:
        if not parts[0].is_cuda or not torch.cuda.nccl.is_available(parts):
            return super().all_reduce(parts)
        torch.cuda.nccl.all_reduce(parts)
        return parts
