"""The CUDA driver library through ctypes."""

import ctypes
import os
import sys
from typing import Any, Optional

from gpudoctor_probes.machine.libraries import file_of
from gpudoctor_probes.supervision.failures import StatusError

# cuda.h maps each of these names to its `_v2` symbol. The plain symbols take 32-bit sizes and pointers.
SECOND_VERSIONS = (
    *("cuDeviceTotalMem", "cuMemGetInfo", "cuMemAlloc", "cuMemAllocHost", "cuMemFree"),
    *("cuMemcpyHtoD", "cuMemcpyDtoH", "cuMemcpyDtoD", "cuEventDestroy"),
)
# These have a `_v2` only in later drivers, with the same arguments.
LATER_VERSIONS = ("cuDevicePrimaryCtxRelease", "cuDeviceGetUuid", "cuEventElapsedTime")


class Libcuda:
    """Raises OSError if the library cannot be loaded."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            self._library: ctypes.CDLL = ctypes.WinDLL("nvcuda.dll")
        else:
            self._library = ctypes.CDLL("libcuda.dylib" if sys.platform == "darwin" else "libcuda.so.1")

    def file(self) -> Optional[str]:
        path = file_of(self._library, "cuInit")
        return path and os.path.normpath(path)

    def has(self, name: str) -> bool:
        return hasattr(self._library, self._symbol(name))

    def status_of(self, name: str, *arguments: Any) -> int:
        return int(getattr(self._library, self._symbol(name))(*arguments))

    def call(self, name: str, *arguments: Any) -> None:
        """Raises StatusError."""
        self.check(name, self.status_of(name, *arguments))

    def check(self, name: str, status: int) -> None:
        if status:
            raise StatusError("cuda", status, f"{name} returned {status}{self._name_of(status)}")

    def get(self, kind: Any, name: str, *arguments: Any) -> Any:
        """Call a function whose first argument receives its result."""
        result = kind()
        self.call(name, ctypes.byref(result), *arguments)
        return result

    def _symbol(self, name: str) -> str:
        second = name in SECOND_VERSIONS or (name in LATER_VERSIONS and hasattr(self._library, name + "_v2"))
        return name + "_v2" if second else name

    def _name_of(self, status: int) -> str:
        name = ctypes.c_char_p()
        if hasattr(self._library, "cuGetErrorName"):
            self._library.cuGetErrorName(status, ctypes.byref(name))
        return " ({})".format(name.value.decode("ascii", "replace")) if name.value else ""  # the stub leaves NULL
