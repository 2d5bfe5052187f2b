"""`check` against the simulated driver, with no framework."""

import pytest

from tests.lab import simulated_driver, trees
from tests.lab.doctor import advice, doctor, survivors


@pytest.fixture
def check(bare_python, gpu_host):
    def run(*arguments, env=None, tree=gpu_host, **scenario):
        variables = simulated_driver.variables(**scenario) | (env or {})
        return doctor("check", "--json", "--python", bare_python, *arguments, env=variables, tree=tree)

    return run


def test_healthy_machine_is_ok_with_no_warning(check):
    result = check(gpus=2, ecc_errors=0)
    assert (result.status, result.report["verdict"], result.causes("error", "warning")) == (0, "ok", [])
    assert result.statuses("driver", "gpu:0") == result.statuses("driver", "gpu:1") == {"ptx": "passed"}
    snapshot = result.report["snapshot"]
    card = snapshot["nvml"]["gpus"][1]
    assert (snapshot["nvml"]["driver"], snapshot["cuda"]["level"]) == ("580.65.06", 13000)
    assert (card["compute"], card["memory_total_mib"], card["slowdowns"], card["ecc"]) == ("8.9", 24564, [], True)
    for key in ("uuid", "pci_address", "name", "compute", "memory_total_mib"):
        assert snapshot["cuda"]["devices"][1][key] == card[key]


@pytest.mark.parametrize("container", [False, True])
def test_the_drivers_word_beats_the_pci_list(check, tmp_path, container):
    result = check(tree=trees.without_gpu(tmp_path / "other", container=container))
    assert (result.status, result.causes("error", "warning")) == (0, [])


FAULTS = {
    "nvml-18": ({"nvmlInit": 18, "cuInit": 803}, "driver-library-mismatch"),
    "nvml-18-alone": ({"nvmlInit": 18}, "driver-library-mismatch"),
    "nvml-18-no-device": ({"nvmlInit": 18, "cuInit": 100}, "driver-library-mismatch"),
    "803": ({"cuInit": 803}, "driver-library-mismatch"),
    "804": ({"cuInit": 804}, "driver-library-mismatch"),
    "802": ({"cuInit": 802}, "fabric-manager"),
    "999": ({"cuInit": 999}, "driver-state"),
    "805": ({"cuInit": 805}, "device-busy"),
    "unheard-of": ({"cuInit": 912}, "driver-state"),
    "no-permission": ({"nvmlInit": 4, "cuInit": 100}, "device-permission"),
    "lost": ({"gpus": 2, "gpu1": {"lost": 1}}, "hardware-fault"),
    "only-gpu-lost": ({"lost": 1}, "hardware-fault"),
    "handle-lost": ({"gpus": 2, "gpu0": {"nvmlDeviceGetHandleByIndex": 15}}, "hardware-fault"),
    "handle-unknown": ({"gpus": 2, "gpu0": {"nvmlDeviceGetHandleByIndex": 999}}, "hardware-fault"),
    "refuses-context": ({"cuDevicePrimaryCtxRetain": 46}, "driver-state"),
    "wrong-values": ({"flips_bit": 1}, "hardware-fault"),
    "launch-ecc": ({"cuCtxSynchronize": 214}, "hardware-fault"),
    "launch-fails": ({"cuCtxSynchronize": 719}, "driver-state"),
    "cuda-hangs": ({"cuInit": "hang"}, "driver-state"),
    "nvml-hangs": ({"nvmlInit": "hang"}, "driver-state"),
    "kernel-hangs": ({"cuCtxSynchronize": "hang"}, "driver-state"),
    "cuda-crashes": ({"cuInit": "crash"}, "driver-state"),
    "prohibited": ({"mode": "prohibited"}, "device-busy"),
    "empty-mig": ({"mig_devices": 0}, "device-busy"),
}


@pytest.mark.parametrize("place", ["host", "container-with-bare-bus"])
@pytest.mark.parametrize(("scenario", "cause"), FAULTS.values(), ids=FAULTS)
def test_fault_is_named_first(check, tmp_path, gpu_host, scenario, cause, place):
    tree = gpu_host if place == "host" else trees.without_gpu(tmp_path / "other", container=True)
    limit = ("--timeout", 2) if "hang" in scenario.values() else ()
    result = check(*limit, env={"MARK": tmp_path}, tree=tree, **scenario)
    assert (result.status, result.causes()) == (1, [cause])
    assert result.first["evidence"] and result.first["remedies"]
    assert not survivors(f"MARK={tmp_path}")


@pytest.mark.parametrize("value", ["", "-1", "3", "all"])
def test_hidden_gpus(check, value):
    result = check(env={"CUDA_VISIBLE_DEVICES": value})
    assert result.causes() == ["device-hidden"]
    assert result.first["remedies"][0]["command"] == "unset CUDA_VISIBLE_DEVICES"


def test_only_visible_gpus_are_used_and_each_is_released_before_the_next(check, tmp_path):
    result = check(env={"CUDA_VISIBLE_DEVICES": "2,0"}, gpus=3, trace=tmp_path / "trace")
    calls = [line[18:] for line in (tmp_path / "trace").read_text().splitlines() if "PrimaryCtx" in line]
    assert (result.status, calls) == (0, ["Retain 2", "Release 2", "Retain 0", "Release 0"])


@pytest.mark.parametrize("trouble", [15, 3, "crash", "hang"])
def test_one_bad_gpu_or_query_hides_nothing_else(check, trouble):
    result = check("--timeout", 2, gpus=3, gpu1={"nvmlDeviceGetMemoryInfo": trouble})
    cards = result.report["snapshot"]["nvml"]["gpus"]
    assert [card["memory_total_mib"] for card in cards] == [24564, None, 24564]
    assert all(card["name"] for card in cards) and result.statuses("driver", "gpu:2") == {"ptx": "passed"}
    assert result.status == (0 if trouble == 3 else 1), "an unsupported query is no fault"


def test_a_kernel_that_fails_on_one_gpu_leaves_the_next_to_run(check):
    result = check(gpus=2, gpu0={"cuLaunchKernel": "crash"})
    assert result.kernels("driver", "gpu:0")["ptx"].items() >= {"status": "crashed", "step": "launch"}.items()
    assert result.statuses("driver", "gpu:1") == {"ptx": "passed"}


@pytest.mark.parametrize("busy", [{"mode": "exclusive", "processes": 1}, {"free_mib": 200}])
def test_a_busy_gpu_is_left_alone_although_cuda_numbers_it_differently(check, tmp_path, busy):
    result = check(gpus=2, reversed=1, gpu0=busy, trace=tmp_path / "trace")
    assert "cuDevicePrimaryCtxRetain 0" not in (tmp_path / "trace").read_text()
    skipped = result.kernels("driver", "gpu:1")["ptx"]
    assert skipped["status"] == "skipped" and skipped["reason"]
    assert (result.status, result.causes("warning")) == (0, ["device-busy"])
    assert result.first["title"].startswith("GPU 0 (gpu:1 to CUDA)")


@pytest.mark.parametrize("busy", [{"free_mib": 200}, {"cuDevicePrimaryCtxRetain": 46, "processes": 1}])
def test_skipped_is_not_passed(check, busy):
    result = check(**busy)
    assert (result.status, result.report["verdict"]) == (3, "unknown")


def test_an_idle_exclusive_gpu_is_tested(check):
    assert check(mode="exclusive").status == 0


def test_a_hot_gpu_is_a_warning(check):
    result = check(hot=1)
    assert (result.status, result.causes("warning")) == (0, ["hardware-fault"])


def test_quick_runs_no_kernel_and_says_so(check, tmp_path):
    result = check("--quick", trace=tmp_path / "trace")
    assert (result.status, result.report["kernels"]) == (0, [])
    assert "PrimaryCtx" not in (tmp_path / "trace").read_text()
    assert "no kernel was run" in result.report["untested"][0]


def test_a_framework_that_was_asked_for_and_is_absent_is_unknown(check):
    result = check("--framework", "torch")
    assert (result.status, result.causes()) == (3, []) and "torch is not installed" in result.report["summary"]


def test_a_vanished_card(check):
    assert check("--expect-gpus", 4, gpus=4, env={"CUDA_VISIBLE_DEVICES": "0"}).status == 0
    result = check("--expect-gpus", 4, gpus=3)
    assert result.causes() == ["hardware-fault"] and result.first["title"].startswith("1 of the 4")


def test_a_container_that_has_lost_its_gpu(check, tmp_path):
    result = check(tree=trees.machine(tmp_path / "other", container=True), nvmlInit=999, cuInit=100)
    assert result.causes() == ["container-no-gpu"] and "Restart the container" in advice(result.first)


def test_a_slurm_job_that_asked_for_no_gpu(check):
    result = check(env={"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "NoDevFiles"})
    assert result.causes() == ["device-hidden"] and "--gres=gpu" in advice(result.first)
    assert check(env={"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0"}).status == 0


def test_a_gpu_that_a_scheduler_has_closed_to_us_is_no_fault(check):
    result = check(env={"CUDA_VISIBLE_DEVICES": "0"}, gpus=2, gpu1={"nvmlDeviceGetHandleByIndex": 4})
    assert (result.status, result.causes("error", "warning")) == (0, [])
