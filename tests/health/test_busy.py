"""A busy GPU is not a broken build, and a broken one is not busy. A real torch, with its device calls redirected."""

import pytest

from tests.health.nodes import H100, found, states
from tests.lab import downloads
from tests.platforms.machines import diagnosed, evidence

NO_MEMORY = "CUDA error: out of memory"
DISGUISED = "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"
NO_HANDLE = "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"
CROWDED = {"processes": 1, "free_mib": 2500}


@pytest.fixture
def failing(examine):
    def run(message, *arguments, op="conv", effect="raise", seen=1, device="gpu", **machine):
        lab = {"gpus": seen, "faults": [{"op": op, "effect": effect, "message": message, "device": device}]}
        return examine(*arguments, python=downloads.get("torch-cpu"), lab=lab, **H100 | machine)

    return run


BUSY = {
    "crowded": (NO_MEMORY, CROWDED, "2500 MiB"),
    "in-disguise": (DISGUISED, CROWDED, "2500 MiB"),
    "the-other-job-grew": (NO_MEMORY, {"processes": 1}, "shared"),
    "processes-are-hidden": (DISGUISED, {"free_mib": 2500}, "2500 MiB"),
    "mig": (NO_HANDLE, {"mig_devices": 1, "instance_free_mib": 1500}, "1500 MiB of this MIG"),
}


@pytest.mark.parametrize(("message", "machine", "said"), BUSY.values(), ids=BUSY)
def test_running_out_of_memory_beside_others_blames_nothing(failing, message, machine, said):
    result = failing(message, **machine)
    assert (result.status, found(result), states(result)) == (3, [("warning", "gpu-left-alone", "GPU 0")], ["busy"])
    assert said in evidence(result.first) and "busy" in result.report["summary"] and not result.report["builds"]
    assert result.statuses("torch", "gpu:0")["conv"] == "skipped"
    assert "failed" in [run["status"] for run in result.report["snapshot"]["kernels"]], "what was observed is kept"


def test_another_gpu_that_passes_earns_the_ok_but_not_a_strict_one(failing):
    result = failing(NO_MEMORY, "--strict", gpus=2, seen=2, device="gpu:1", gpu1=CROWDED)
    assert (result.status, result.report["verdict"], states(result)) == (1, "ok", ["ok", "busy"])
    assert "gpu:1 was left untested by torch." in result.report["reservations"]


@pytest.mark.parametrize(
    ("message", "machine", "effect"),
    [
        (DISGUISED, {"processes": 1}, "raise"),
        ("CUDA error: misaligned address", CROWDED, "raise"),
        ("", CROWDED, "wrong"),
    ],
)
def test_a_neighbour_excuses_nothing_else(failing, message, machine, effect):
    assert failing(message, effect=effect, **machine).causes() == ["framework-bug"]


def test_no_memory_on_a_free_gpu_blames_no_program(failing):
    result = failing(NO_MEMORY)
    assert [it[1] for it in found(result)] == ["small-kernel-lacks-memory"]


@pytest.mark.parametrize(("machine", "excused"), [(CROWDED, True), ({}, False)])
def test_no_memory_as_the_framework_starts_is_excused_only_in_a_crowd(failing, machine, excused):
    stored = failing("never raised", **machine).report["snapshot"]
    torch = next(it for it in stored["frameworks"] if it["name"] == "torch")
    torch["failures"] = [{"kind": "error", "step": "gpu", "message": NO_MEMORY}]
    for run in stored["kernels"]:
        if (run["framework"], run["device"]) == ("torch", "gpu:0"):
            run |= {"status": "skipped", "reason": "it did not start"}
    result = diagnosed(stored)
    assert result.status == (3 if excused else 1)
    assert ("ran out of memory as it started; only 2500 MiB" in " ".join(result.report["untested"])) == excused


def test_a_case_of_ones_own_may_really_be_too_large(failing):
    result = failing(NO_MEMORY, "repro", "conv", "--shape", "1x8x16x16", processes=1)
    assert [it[1] for it in found(result)] == ["gpu-memory-full"]


@pytest.mark.parametrize("machine", [{"processes": 1, "free_mib": 700}, {"gpus": 8, "processes": 1, "free_mib": 1000}])
def test_no_context_is_opened_where_it_could_starve_a_job(examine, tmp_path, machine):
    result = examine(trace=tmp_path / "trace", **H100 | machine)
    assert result.status == 3 and "PrimaryCtx" not in (tmp_path / "trace").read_text()


def test_a_full_mig_instance_is_left_to_its_job(failing):
    result = failing("never raised", mig_devices=1, instance_free_mib=600)
    assert result.status == 3 and set(result.statuses("torch", "gpu:0").values()) == {"skipped"}


def test_mig_instances_are_no_peers(failing):
    result = failing("never raised", "repro", "peer", seen=2, mig_devices=2)
    assert result.status == 3 and "MIG" in result.kernels("torch", "gpu:1")["peer"]["reason"]


@pytest.mark.parametrize(
    "held", [{"processes": 1}, {"mode": "exclusive"}, {"mig_devices": 1}, {"nvmlDeviceGetComputeRunningProcesses": 3}]
)
def test_a_refused_context_is_busy_if_something_may_hold_the_gpu(examine, held):
    result = examine(**H100, cuDevicePrimaryCtxRetain=46, **held)
    assert (result.status, [it[1] for it in found(result)]) == (3, ["gpu-left-alone"])


def test_and_an_error_on_an_idle_one(examine):
    log = [(60, "NVRM: nvCheckOkFailedNoLog: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)")]
    result = examine(gpus=2, gpu1={"cuDevicePrimaryCtxRetain": 46}, node={"log": log})
    assert found(result) == [("error", "gpu-refuses-context", "GPU 1")] and "RESET_REQUIRED" in evidence(result.first)

    stored = result.report["snapshot"]  # as the first release recorded it
    reason = "busy: it has no room for another context (cuDevicePrimaryCtxRetain returned 46)"
    stored["kernels"][1] |= {"status": "skipped", "step": None, "failure": None, "reason": reason}
    assert found(diagnosed(stored)) == found(result)


def test_a_time_out_while_the_driver_compiles_blames_nothing(failing):
    hung = failing("", "--timeout", 8, op="matmul", effect="hang")
    assert hung.causes() == ["framework-bug"]

    through_ptx = hung.report["snapshot"]
    next(it for it in through_ptx["frameworks"] if it["name"] == "torch")["architectures"] = ["sm_80", "compute_80"]
    result = diagnosed(through_ptx)
    assert (result.status, result.first["rule"]) == (3, "still-compiling")
    assert result.first["remedies"][0]["command"].endswith("--timeout 3600")
