"""Real faults on a real GPU, each in a child process. No setting of the card is changed."""

import contextlib
import os
import shutil
import subprocess

import pytest

from gpudoctor_probes.kernels.catalogue import DRIVER_KERNEL, OPERATIONS
from tests.hardware.answers import judge
from tests.hardware.bench import Bench, python_to_examine, results_folder

pytestmark = pytest.mark.gpu


def nvidia_smi(*fields):
    argv = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=60) if shutil.which(argv[0]) else None
    return [line.split(", ") for line in done.stdout.splitlines()] if done and not done.returncode else []


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    if not nvidia_smi("name"):
        pytest.skip("needs a real NVIDIA GPU, and nvidia-smi")
    if int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) > 1:
        pytest.fail("these tests fill the GPU, so they cannot run side by side: leave out -n", pytrace=False)
    return Bench(python_to_examine(), results_folder(), tmp_path_factory.mktemp("hardware"), dict(os.environ))


@pytest.fixture(scope="module")
def machine(bench):
    return bench.examine("quick", "check", "--quick")


@pytest.fixture(scope="module")
def has_torch(machine):
    return any(it["name"] == "torch" and it["state"] != "absent" for it in machine["snapshot"]["frameworks"])


@pytest.fixture(scope="module")
def idle(bench, machine, has_torch):
    """The bench, if faults may be caused on it."""
    if not has_torch:
        pytest.fail(f"{bench.python} has no torch: name another in GPUDOCTOR_TEST_PYTHON", pytrace=False)
    if any(gpu["held_by"] for gpu in machine["gpus"] if gpu["given"]):
        pytest.fail("someone's job is on a GPU: choose an idle one with CUDA_VISIBLE_DEVICES", pytrace=False)
    if any(device["integrated"] for device in machine["snapshot"]["cuda"]["devices"]):
        pytest.skip("this GPU's memory is the host's, so filling it is not safe")
    return bench


def judge_both(name, reports):
    for command, report in zip(("run", "explain"), reports, strict=True):
        judge(f"{name}.{command}", report)


def test_the_cards_are_read_as_nvidia_smi_reads_them(machine):
    judge("quick", machine)
    fields = {"name": "name", "memory.total": "memory_total_mib", "pcie.link.width.max": "pcie_max_width"}
    fields |= {"pcie.link.gen.max": "pcie_max_generation", "power.default_limit": "power_default_w"}
    cards = [card for card in machine["snapshot"]["nvml"]["gpus"] if not card["failure"]]
    for card, row in zip(cards, nvidia_smi(*fields), strict=True):
        for ours, theirs in zip(fields.values(), row, strict=True):
            if ours == "name":
                assert card[ours] == theirs
            elif theirs[:1].isdigit():
                assert card[ours] == pytest.approx(float(theirs), abs=1), ours


def test_a_healthy_machine_is_ok(bench):
    judge("check", bench.examine("check", "check"))


def test_every_kernel_passes_and_the_gpu_is_timed(bench, machine):
    report = bench.examine("full", "check", "--full")
    judge("full", report)
    timed = [run for run in report["kernels"] if run["name"] == "speed" and run["status"] == "passed"]
    if not any(gpu["held_by"] for gpu in machine["gpus"]) and not any(
        it["mig"] for it in machine["snapshot"]["nvml"]["gpus"]
    ):
        assert "driver" in [run["framework"] for run in timed]
    assert all(speed["value"] > 0 for gpu in report["gpus"] for speed in gpu["speeds"])


@pytest.mark.parametrize(
    "name", ["out_of_memory", "label_out_of_range", "illegal_address", "small_convolution", "fork_after_cuda"]
)
def test_a_fault_of_the_program(idle, name):
    judge_both(name, idle.fault(name))


def test_an_empty_cuda_visible_devices(idle):
    judge_both("hidden_gpus", idle.fault("hidden_gpus", env={"CUDA_VISIBLE_DEVICES": ""}))


@contextlib.contextmanager
def memory_held(bench):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([bench.python, "holder.py"], cwd=bench.scratch, env=bench.environ, **pipes) as holder:
        assert b"holding\n" in holder.stdout
        yield  # leaving closes its input, which ends it


def test_memory_that_another_process_holds(idle):
    with memory_held(idle):
        reports = idle.fault("memory_held")
        busy = idle.examine("busy", "check", "--framework", "torch")
    judge_both("memory_held", reports)
    assert [report["findings"][0]["rule"] for report in reports] == ["gpu-memory-held-by-others"] * 2
    judge("busy", busy)


def test_an_extension_for_another_architecture(idle):
    folders = [os.environ["PATH"], os.path.join(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")]
    nvcc = shutil.which("nvcc", path=os.pathsep.join(folders))
    if not nvcc:
        pytest.skip("needs nvcc")
    status, output = idle.execute(idle.python, "build_extension.py", nvcc)
    assert not status, idle.keep("build_extension.txt", output).read_text()[-2000:]
    judge_both("other_architecture", idle.fault("other_architecture"))


@pytest.mark.parametrize("operation", [DRIVER_KERNEL, *OPERATIONS])
def test_no_repro_fails(bench, has_torch, operation):
    """With torch alone if it is there, for the time's sake: `check --full` has run the others."""
    only = ["--framework", "torch"] * has_torch
    judge(f"repro.{operation}", bench.examine(f"repro.{operation}", "repro", operation, "--device", "gpu:0", *only))


def test_the_algorithm_search_runs_out_of_memory_and_a_trial_verifies_the_cure(idle):
    def fails(spare, search):
        return bool(idle.execute(idle.python, "autotune.py", spare, search)[0])

    spare = next((it for it in (96, 32, 8) if fails(it, "on") and not fails(it, "off")), None)
    if spare is None:
        pytest.skip("the search could not be made to fail by itself on this GPU with this torch")
    judge_both("autotune", idle.fault("autotune", spare, "on", options=["--try"]))
