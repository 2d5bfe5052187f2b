"""The two kernels that only torch has, in the real torch."""

import json
import os

import pytest

from tests.lab import downloads, simulated_driver, trees
from tests.lab.doctor import doctor


def repro(operation, *arguments, recipe="torch-cpu", **options):
    return doctor("repro", operation, "--json", "--python", downloads.get(recipe), *arguments, **options)


def test_attention_runs_each_back_end_that_serves_and_says_which(gpu_host):
    result = repro("attention", env=simulated_driver.variables(), tree=gpu_host, gpus=1)
    kernel = result.kernels("torch", "gpu:0")["attention"]
    assert (result.status, kernel["variants"]) == (0, ["math", "flash"]), "a CPU build refuses the other two"


@pytest.mark.parametrize("effect", ["wrong", "nan", "raise"])
def test_the_back_end_at_fault_is_the_step(gpu_host, effect):
    faults = [{"op": "attention", "effect": effect, "only": "flash", "device": "gpu"}]
    machine = simulated_driver.variables(processes=1)
    result = repro("attention", env=machine, tree=gpu_host, gpus=1, faults=faults)
    assert (result.status, result.kernels("torch", "gpu:0")["attention"]["step"]) == (1, "flash")


def test_other_frameworks_skip_them():
    result = repro("attention", "--device", "cpu", recipe="mxnet-cpu")
    assert (result.status, result.statuses("mxnet", "cpu")) == (3, {"attention": "skipped"})


@pytest.mark.parametrize("env", [{"TORCHDYNAMO_DISABLE": "1"}, {"CXX": "no-such-compiler"}])
def test_what_was_not_compiled_does_not_pass(env):
    result = repro("compile", "--device", "cpu", env=env)
    assert (result.status, result.statuses("torch", "cpu")) == (3, {"compile": "skipped"})


@pytest.mark.heavy
def test_compile_passes_and_leaves_the_users_cache_alone(tmp_path):
    result = repro("compile", "--device", "cpu", env={"TORCHINDUCTOR_CACHE_DIR": tmp_path})
    assert (result.status, list(tmp_path.iterdir())) == (0, [])


@pytest.mark.heavy
def test_tritons_own_complaints_get_their_package(tmp_path):
    """Triton builds its C module before it needs a GPU, so its real messages can be had here."""
    python = downloads.get("torch-cuda") / "bin" / "python"
    program = "from triton.backends.nvidia.driver import CudaUtils; CudaUtils()"
    without_headers = "import sysconfig; sysconfig.get_paths = lambda *a, real=sysconfig.get_paths, **k: "
    without_headers += f"real(*a, **k) | {{'include': '/nowhere'}}; {program}"
    env = simulated_driver.variables() | {"TRITON_CACHE_DIR": tmp_path / "cache"}
    env["TRITON_LIBCUDA_PATH"] = env["LD_LIBRARY_PATH"]
    host = trees.machine(tmp_path / "host")
    for code, path, package in ((program, tmp_path, "gcc"), (without_headers, os.environ["PATH"], "python3.")):
        doctor("run", "-o", tmp_path / "r.json", "--", python, "-c", code, env=env | {"PATH": path}, tree=host)
        first = json.loads((tmp_path / "r.json").read_text())["findings"][0]
        assert first["cause"] == "toolchain" and f"apt-get install -y {package}" in first["remedies"][0]["command"]
