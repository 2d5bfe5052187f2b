"""The table of GPUs, the builds' details, --strict, and what of a card reaches a ticket."""

import json

import pytest

from tests.health.nodes import H100
from tests.lab.doctor import doctor
from tests.platforms.machines import diagnosed

THREE = H100 | {"gpus": 3, "gpu1": {"processes": 2, "free_mib": 40000, "temperature": 66}, "gpu2": {"width": 1}}


def test_several_gpus_get_a_row_each(examine):
    shown = " ".join(examine(json=False, **THREE).out.split())
    assert "0 H100 80GB HBM3 x16 gen1 (idle), NVLink 18/18 41 C ok 0/80 GiB" in shown
    assert "66 C ok 41/80 GiB: python3 (pid 4000, 3.0 GiB), python3 (pid 4001, 3.0 GiB)" in shown
    assert "2 H100 80GB HBM3 x1 gen1 (idle), NVLink 18/18 41 C degraded" in shown


def test_one_gpu_gets_it_on_request(examine):
    assert "41 C" not in examine(json=False).out and "41 C" in examine("-v", json=False).out


@pytest.mark.parametrize("options", [("-v",), ("--format", "markdown"), ("--format", "html")])
def test_the_long_forms_have_the_table_and_the_builds(examine, options):
    snapshot = examine(**THREE).report["snapshot"]
    build = {"gpu_build": True, "cudnn_built": "9.1.0", "cudnn_loaded": "9.8.0", "nccl": "2.27.5"}
    snapshot["frameworks"] = [{"name": "torch", "state": "found", "architectures": ["sm_80", "sm_90"], **build}]
    shown = " ".join(doctor("check", "--from", "-", *options, stdin=json.dumps(snapshot).encode()).out.split())
    assert all(it in shown for it in ("66 C", "pid 4001", "sm_80 sm_90", "9.8.0 (built for 9.1.0)", "2.27.5"))


def test_of_another_persons_program_only_the_name_is_kept(examine):
    result = examine("--no-redact", processes=1, program="/home/dana/secret-project/bin/serve --token abc")
    assert result.report["gpus"][0]["held_by"] == ["serve (pid 4000, 3.0 GiB)"] and "secret-project" not in result.out


def test_a_uuid_without_a_prefix_is_redacted_and_still_joins(examine):
    machine = {"bare_uuid": 1, "nvmlDeviceGetPciInfo": 3}
    stored = examine("--no-redact", **machine).report["snapshot"]
    uuid = stored["nvml"]["gpus"][0]["uuid"] = stored["nvml"]["gpus"][0]["uuid"].removeprefix("GPU-")
    for result in (examine(**machine), diagnosed(stored)):
        assert uuid[:8] not in result.out and [gpu["devices"] for gpu in result.report["gpus"]] == [["gpu:0"]]
    assert len(diagnosed(stored, "--no-redact").report["gpus"]) == 1


def test_the_driver_beats_a_variable_that_seems_to_hide_everything(examine):
    stored = examine().report["snapshot"]
    stored["host"] |= {"os": "windows", "variables": {"CUDA_VISIBLE_DEVICES": ""}}
    assert diagnosed(stored).status == 0


STRICT = {
    "well": ((), {}, 0, 0),
    "quick": (("--quick",), {}, 0, 0),
    "warning": (("--quick",), {"width": 1}, 0, 1),
    "one-untested": ((), {"gpus": 2, "gpu1": {"free_mib": 100}}, 0, 1),
    "none-tested": ((), {"free_mib": 100}, 3, 1),
    "not-timed-is-not-untested": (("--full",), {"processes": 1}, 0, 0),
    "error": ((), {"recovery": 1}, 1, 1),
}


@pytest.mark.parametrize(("options", "machine", "plain", "strict"), STRICT.values(), ids=STRICT)
def test_strict_changes_the_status_and_not_the_verdict(examine, options, machine, plain, strict):
    results = [examine(*options, *more, **machine) for more in ((), ("--strict",))]
    assert [it.status for it in results] == [plain, strict]
    assert results[0].report["verdict"] == results[1].report["verdict"]
    assert ("--strict" in results[1].err) == (plain != strict)


def test_strict_fails_a_job_that_died_of_its_own_error():
    died, finished = b"Traceback (most recent call last):\nKeyError: 'labels'\n", b"epoch 9 loss 0.1\ndone\n"
    assert doctor("explain", "-", stdin=died).status == 0
    assert [doctor("explain", "-", "--strict", stdin=log).status for log in (died, finished)] == [1, 0]


def test_strict_fails_machines_that_all_share_a_warning(examine, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.json").write_text(examine("--quick", width=1).out)
    assert [doctor("compare", tmp_path, *more).status for more in ((), ("--strict",))] == [0, 1]
