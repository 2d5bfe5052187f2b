"""The real CPU builds, on a machine that has a GPU."""

import subprocess

import pytest

from gpudoctor_probes.kernels.catalogue import OPERATIONS
from tests.lab import downloads
from tests.lab.doctor import doctor

pytestmark = pytest.mark.heavy

TORCHS = {"attention", "compile"}
SKIPPED = {"tensorflow": TORCHS, "jax": TORCHS, "onnxruntime": {*TORCHS, "speed", "memory", "peer"}}
WANTED = {
    "tensorflow": ("uninstall -y tensorflow-cpu", "tensorflow[and-cuda]==2.22.0"),
    "jax": ("jax[cuda13]==0.10.2",),
    "onnxruntime": ("uninstall -y onnxruntime", "onnxruntime-gpu[cuda,cudnn]==1.32.0"),
}
each_framework = pytest.mark.parametrize("name", SKIPPED)


@each_framework
def test_every_kernel_passes_on_the_cpu_and_the_cuda_build_is_named(check, name):
    result = check(downloads.get(f"{name}-cpu"), "--full")
    kernels = result.kernels(name, "cpu")
    assert result.statuses(name, "cpu") == {it: "skipped" if it in SKIPPED[name] else "passed" for it in OPERATIONS}
    assert all(kernels[it]["reason"] for it in SKIPPED[name]) and not result.kernels(name, "gpu:0")
    assert (result.status, result.causes()) == (1, ["cpu-only-build"])
    assert all(words in result.first["remedies"][0]["command"] for words in WANTED[name])


@each_framework
def test_a_users_own_uneven_convolution_passes_and_so_does_its_script(name, tmp_path):
    python, script = downloads.get(f"{name}-cpu") / "bin" / "python", tmp_path / "conv.py"
    case = ("--shape", "2x5x13x10", "--channels", 6, "--kernel", "2x3", "--stride", "2x3", "--padding", "same")
    result = doctor("repro", "conv", "--json", "--device", "cpu", "--python", python, "--script", script, *case)
    assert result.statuses(name, "cpu") == {"conv": "passed"}
    done = subprocess.run([python, "-I", script], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.endswith("step: backward\npassed\n"), done.stderr


def test_a_type_that_onnxruntime_lacks_is_skipped():
    python = downloads.get("onnxruntime-cpu")
    result = doctor("repro", "conv", "--json", "--device", "cpu", "--python", python, "--dtype", "bfloat16")
    assert (result.status, result.statuses("onnxruntime", "cpu")) == (3, {"conv": "skipped"})
