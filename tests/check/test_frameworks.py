"""`check` on real CPU builds, as they are and with their device calls redirected."""

import signal
import subprocess
import time

import pytest

from tests.lab import downloads, simulated_driver, trees
from tests.lab.doctor import COMMAND, advice, doctor, environment, needs_no_driver, survivors

FRAMEWORKS = ("torch", "paddle", "mxnet")
KERNELS = ("matmul", "conv", "topk", "mod", "autotune")
ALL_PASS = dict.fromkeys(KERNELS, "passed")


@pytest.fixture
def on_gpus(gpu_host):
    def run(framework, *arguments, gpus=1, env=None, driver=None, **lab):
        variables = simulated_driver.variables(gpus=gpus, compute=86, **(driver or {})) | (env or {})
        python = downloads.get(f"{framework}-cpu")
        return doctor("check", "--json", "--python", python, *arguments, env=variables, tree=gpu_host, gpus=gpus, **lab)

    return run


@needs_no_driver
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_cpu_build_passes_on_the_cpu_and_is_not_ok(framework, plain_host, tmp_path):
    (home := tmp_path / "home").mkdir()
    python = downloads.get(f"{framework}-cpu")
    result = doctor("check", "--json", "--python", python, env={"HOME": home}, cwd=home, tree=plain_host)
    assert result.statuses(framework, "cpu") == ALL_PASS
    assert (result.status, result.causes()) == (1, ["device-absent"])
    assert "driver" not in advice(*result.all_findings).lower()
    assert not list(home.iterdir()), "the machine was changed"


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_cpu_build_beside_a_gpu_is_the_fault(framework, gpu_host):
    python, driver = downloads.get(f"{framework}-cpu"), simulated_driver.variables(compute=86)
    result = doctor("check", "--json", "--quick", "--python", python, env=driver, tree=gpu_host)
    assert result.causes() == ["cpu-only-build"]
    command = result.first["remedies"][0]["command"]
    assert command == result.report["builds"][0]["command"] and f"{framework}-cpu/bin/python -m pip install" in command


@needs_no_driver
@pytest.mark.parametrize("container", [False, True])
def test_no_gpu_on_a_readable_bus(bare_python, tmp_path, container):
    result = doctor("check", "--json", "--python", bare_python, tree=trees.without_gpu(tmp_path, container=container))
    assert [finding["cause"] for finding in result.all_findings] == ["device-absent"]
    assert result.first["confidence"] == "observed" and "driver" not in advice(result.first).lower()


@needs_no_driver
@pytest.mark.parametrize(
    "silence",
    [
        {"pci": None},
        {"pci": None, "files": {"/sys/bus/pci/devices/0000:00:00.0/irq": "0"}},
        {"pci": (), "kernel": "5.15.153.1-microsoft-standard-WSL2"},
        {"pci": (), "kernel": "5.15.136-tegra"},
    ],
    ids=["empty", "unreadable", "wsl", "tegra"],
)
def test_container_whose_pci_list_says_nothing(bare_python, tmp_path, silence):
    tree = trees.machine(tmp_path, module=None, container=True, **silence)
    result = doctor("check", "--json", "--python", bare_python, tree=tree)
    assert (result.causes(), result.first["confidence"]) == (["container-no-gpu"], "possible")
    assert result.first["decide"]


@pytest.mark.parametrize("quick", [(), ("--quick",)])
def test_mxnet_with_new_numpy(plain_host, quick):
    result = doctor("check", "--json", *quick, "--python", downloads.get("mxnet-new-numpy"), tree=plain_host)
    assert result.first["cause"] == "package-conflict"
    assert result.first["remedies"][0]["command"].endswith("-m pip install 'numpy<1.24'")
    install = next(it for it in result.report["snapshot"]["frameworks"] if it["name"] == "mxnet")
    assert (install["state"], install["version"]) == ("found" if quick else "broken", "1.9.1")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_gpu_branches_pass_with_one_import(on_gpus, framework, tmp_path):
    result = on_gpus(framework, "--full", gpus=2, imports=tmp_path / "imports")
    assert (result.status, result.causes("error", "warning")) == (0, []), result.report["untested"]
    for device in ("cpu", "gpu:0", "gpu:1"):
        kernels = result.kernels(framework, device)
        skipped = {name for name, kernel in kernels.items() if kernel["status"] == "skipped" and kernel["reason"]}
        lacking = set() if framework == "torch" else {"half", "fft", "attention", "compile"}
        assert len(kernels) == 16 and skipped - lacking == ({"compile"} if device != "cpu" and not lacking else set())
        assert {kernels[name]["status"] for name in kernels.keys() - skipped} == {"passed"}
    assert (tmp_path / "imports").read_text() == f"{framework}\n"


@pytest.mark.parametrize(
    ("effect", "status"),
    [("segfault", "crashed"), ("exit", "crashed"), ("hang", "timeout"), ("flood", "timeout")]
    + [(effect, "failed") for effect in ("wrong", "nan", "raise", "sticky")],
)
def test_a_misbehaving_kernel_is_reported_and_later_ones_run(on_gpus, tmp_path, effect, status):
    fault = {"op": "matmul", "effect": effect, "device": "gpu", "message": "something that nobody has seen"}
    result = on_gpus("mxnet", "--timeout", 12, faults=[fault], env={"MARK": tmp_path})
    assert result.statuses("mxnet", "gpu:0") == ALL_PASS | {"matmul": status}
    assert result.kernels("mxnet", "gpu:0")["matmul"]["step"] == "matmul"
    assert (result.causes(), result.first["confidence"]) == (["framework-bug"], "reproduced")
    assert "gpudoctor repro matmul --framework mxnet --device gpu:0" in advice(result.first)
    assert len(result.out) < 60_000 and not survivors(f"MARK={tmp_path}")


def test_noise_and_stray_children_do_no_harm(on_gpus, tmp_path):
    faults = [{"op": "import", "effect": "babble"}, {"op": "matmul", "effect": "orphan"}]
    assert on_gpus("mxnet", faults=faults, env={"MARK": tmp_path}).status == 0
    assert not survivors(f"MARK={tmp_path}")


@pytest.mark.parametrize("effect", ["segfault", "exit", "hang", "raise"])
def test_a_failed_import_is_a_finding_and_is_not_tried_again(on_gpus, tmp_path, effect):
    fault = {"op": "import", "effect": effect, "message": "it broke"}
    result = on_gpus("torch", "--timeout", 3, faults=[fault], imports=tmp_path / "imports", env={"MARK": tmp_path})
    assert result.causes() == ["cpu-only-build", "framework-bug"], "its files still say what build it is"
    assert result.report["snapshot"]["frameworks"][0]["state"] == "broken"
    assert (tmp_path / "imports").read_text() == "torch\n" and not survivors(f"MARK={tmp_path}")
    assert result.statuses("driver", "gpu:0") == {"ptx": "passed"}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_convolution_that_fails_only_under_the_search(on_gpus, framework):
    fault = {
        "op": "conv",
        "effect": "raise",
        "only": "autotune",
        "device": "gpu",
        "message": "CUDNN_STATUS_INTERNAL_ERROR",
    }
    result = on_gpus(framework, faults=[fault])
    assert (result.causes(), result.first["confidence"]) == (["autotune"], "reproduced")
    assert result.first["symptoms"], "the failed kernel is nested under its cause"


def test_a_probes_failure_is_never_the_users_program(on_gpus):
    result = on_gpus(
        "mxnet", faults=[{"op": "mod", "effect": "raise", "device": "gpu", "message": "CUDNN_STATUS_BAD_PARAM"}]
    )
    assert {finding["cause"] for finding in result.all_findings} == {"framework-bug"}


def test_a_full_gpu_is_skipped_by_the_framework_too(on_gpus):
    result = on_gpus("mxnet", gpus=2, driver={"gpu1": {"free_mib": 700}})
    assert result.statuses("mxnet", "gpu:0") == ALL_PASS
    assert set(result.statuses("mxnet", "gpu:1").values()) == {"skipped"}


def test_a_slip_in_our_own_probe_is_our_fault(gpu_host, tmp_path):
    """A torch without a function that the adapter calls stands for a version that we did not foresee."""
    (tmp_path / "site" / "torch" / "cuda").mkdir(parents=True)
    for name in ("__init__.py", "cuda/__init__.py", "cuda/nccl.py"):
        (tmp_path / "site" / "torch" / name).touch()
    python = downloads.get("mxnet-cpu")
    env = simulated_driver.variables() | {"PYTHONPATH": tmp_path / "site"}
    result = doctor("check", "--json", "--python", python, "--framework", "torch", env=env)
    assert (result.status, result.causes()) == (3, [])
    assert "A fault of gpudoctor itself" in result.report["summary"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_after_an_interrupt(tmp_path, number):
    (scratch := tmp_path / "scratch").mkdir()
    lab = {"faults": [{"op": "import", "effect": "hang"}], "imports": tmp_path / "imports"}
    environ = environment({"MARK": tmp_path, "TMPDIR": scratch}, **lab)
    argv = [*COMMAND, "check", "--python", downloads.get("torch-cpu")]
    with subprocess.Popen(argv, env=environ, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not (tmp_path / "imports").exists():
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(1)
        process.send_signal(number)
        _, errors = process.communicate(timeout=30)
    assert process.returncode in (128 + number, -signal.SIGKILL) and b"Traceback" not in errors
    assert not survivors(f"MARK={tmp_path}") and not list(scratch.iterdir())


def test_a_cpu_build_beside_a_working_cuda_build_is_only_a_warning(gpu_host):
    paths = f"{environment(gpus=1)['PYTHONPATH']}:{downloads.site_packages('torch-cpu')}"
    options = {"env": simulated_driver.variables(compute=86) | {"PYTHONPATH": paths}, "tree": gpu_host}
    arguments = ("check", "--json", "--python", downloads.get("mxnet-cpu"))
    result = doctor(*arguments, gpus=1, only_gpus_of="mxnet", **options)
    assert (result.status, result.causes("warning")) == (0, ["cpu-only-build"])
    assert doctor(*arguments, "--framework", "torch", "--quick", **options).causes() == ["cpu-only-build"]
