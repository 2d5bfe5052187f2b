"""A kernel of one thread writes to address 8, in torch's own context."""

import ctypes

import torch

PTX = b"""
.version 2.3
.target sm_20
.address_size 64
.entry write(.param .u64 place)
{
    .reg .u32 %r<2>;
    .reg .u64 %rd<2>;
    ld.param.u64 %rd1, [place];
    mov.u32 %r1, 1;
    st.global.u32 [%rd1], %r1;
    ret;
}
"""


def call(name, *arguments):
    status = getattr(driver, name)(*arguments)
    if status:
        raise SystemExit(f"the test's own {name} gave status {status}")


torch.ones(1).to("cuda")
driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel, place = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64(8)
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoadData", ctypes.byref(module), PTX)
call("cuModuleGetFunction", ctypes.byref(kernel), module, b"write")
call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, (ctypes.c_void_p * 1)(ctypes.addressof(place)), None)
torch.cuda.synchronize()
