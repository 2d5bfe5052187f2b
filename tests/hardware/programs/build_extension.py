"""Builds extension.so with the nvcc that is given, for one architecture that this GPU cannot run, and with no PTX."""

import os
import subprocess
import sys

import torch

nvcc, home = sys.argv[1], os.path.dirname(torch.__file__)
known = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split()
other = min(int(it[3:]) for it in known if it[3:].isdigit() and int(it[3:-1]) != torch.cuda.get_device_capability()[0])
release = tuple(map(int, torch.__version__.split(".")[:2]))
subprocess.check_call(
    [
        *(nvcc, "-shared", "-Xcompiler=-fPIC", "-o", "extension.so", "extension.cu", "extension.cpp"),
        *(f"-gencode=arch=compute_{other},code=sm_{other}", "-std=c++20" if release >= (2, 10) else "-std=c++17"),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(f"-I{home}/include", f"-L{home}/lib", "-lc10", "-ltorch_cpu"),
    ]
)
