"""A kernel that needs no framework and no toolkit: the driver compiles its PTX, and every value is checked."""

import ctypes

from gpudoctor_probes.kernels.checking import expect
from gpudoctor_probes.machine.device_clock import primary_context
from gpudoctor_probes.machine.libcuda import Libcuda
from gpudoctor_probes.supervision.journal import Journal

BLOCKS, THREADS = 8, 128

# values[i] = values[i] * 3 + i. The oldest header that every driver accepts, so that any GPU can compile it.
PTX = b"""
.version 2.3
.target sm_20
.address_size 64

.entry triple(.param .u64 values)
{
    .reg .u32 %r<7>;
    .reg .u64 %rd<5>;

    ld.param.u64 %rd1, [values];
    cvta.to.global.u64 %rd2, %rd1;
    mov.u32 %r1, %ctaid.x;
    mov.u32 %r2, %ntid.x;
    mov.u32 %r3, %tid.x;
    mad.lo.u32 %r4, %r1, %r2, %r3;
    mul.wide.u32 %rd3, %r4, 4;
    add.u64 %rd4, %rd2, %rd3;
    ld.global.u32 %r5, [%rd4];
    mad.lo.u32 %r6, %r5, 3, %r4;
    st.global.u32 [%rd4], %r6;
    ret;
}
"""


def probe_kernel(journal: Journal, ordinal: int) -> None:
    journal.step("context")
    cuda = Libcuda()
    with primary_context(cuda, ordinal):
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        # For a MIG instance, only CUDA can say this.
        if cuda.has("cuMemGetInfo") and not cuda.status_of("cuMemGetInfo", ctypes.byref(free), ctypes.byref(total)):
            journal.note(memory_free_mib=free.value >> 20)
        _launch(cuda, journal)


def _launch(cuda: Libcuda, journal: Journal) -> None:
    inputs = [(index * 7919 + 13) % 65521 for index in range(BLOCKS * THREADS)]
    buffer = (ctypes.c_uint32 * len(inputs))(*inputs)
    size = ctypes.c_size_t(ctypes.sizeof(buffer))
    journal.step("compile")
    module = cuda.get(ctypes.c_void_p, "cuModuleLoadData", ctypes.c_char_p(PTX))
    function = cuda.get(ctypes.c_void_p, "cuModuleGetFunction", module, b"triple")
    journal.step("copy-in")
    memory = cuda.get(ctypes.c_uint64, "cuMemAlloc", size)
    cuda.call("cuMemcpyHtoD", memory, buffer, size)
    journal.step("launch")
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
    cuda.call("cuLaunchKernel", function, BLOCKS, 1, 1, THREADS, 1, 1, 0, None, arguments, None)
    cuda.call("cuCtxSynchronize")
    journal.step("read-back")
    cuda.call("cuMemcpyDtoH", buffer, memory, size)
    cuda.call("cuMemFree", memory)
    expect(list(buffer), [value * 3 + index for index, value in enumerate(inputs)])
