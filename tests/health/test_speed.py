"""Timed copies and products: the figures, and who is far below whom."""

import json

import pytest

from tests.health.nodes import H100, found
from tests.lab import downloads
from tests.lab.doctor import doctor
from tests.platforms.machines import evidence

FOUR = H100 | {"gpus": 4}


def speeds(result, gpu=0):
    return {it["name"]: it["value"] for it in result.report["gpus"][gpu]["speeds"]}


@pytest.mark.parametrize("old", [False, True])
def test_the_figures_are_the_devices_own_and_there_is_no_floor(examine, old):
    result = examine("repro", "speed", old=old, to_gpu=1, from_gpu=2, within_gpu=3)
    assert (result.status, found(result)) == (0, [])
    assert speeds(result) == {"copies to the GPU": 1, "copies within the GPU": 3, "copies from the GPU": 2}
    assert result.report["gpus"][0]["link"] == "x16 gen4"


def test_a_plain_check_times_nothing(examine, tmp_path):
    result = examine(trace=tmp_path / "trace")
    assert "cuEvent" not in (tmp_path / "trace").read_text() and result.report["gpus"][0]["link"] == "x16 gen1 (idle)"


@pytest.mark.parametrize(("key", "slow", "well"), [("to_gpu", 12, 18), ("from_gpu", 6, 20), ("within_gpu", 200, 380)])
def test_only_a_card_far_below_its_siblings_is_degraded(examine, key, slow, well):
    result = examine("--full", **FOUR, gpu1={key: well}, gpu2={key: slow})
    assert (result.status, found(result)) == (0, [("warning", "gpu-slower-than-siblings", "GPU 2")])
    assert result.first["cause"] == "gpu-degraded" and f": {slow} GB/s" in evidence(result.first)


def test_unlike_cards_and_unlike_slots_are_not_compared(examine):
    other_model, narrow_slot = {"name": "Tesla T4", "within_gpu": 100}, {"width": 8, "to_gpu": 12}
    assert found(examine("--full", gpus=3, gpu1=other_model, gpu2=narrow_slot, node={"slots": [16, 16, 8]})) == []


def test_the_link_is_read_under_the_load_and_explains_slow_copies(examine):
    sick = FOUR | {"gpu2": {"generation": 3, "to_gpu": 6}}
    assert found(examine(**sick)) == []
    result = examine("--full", **sick)
    assert found(result) == [("warning", "pcie-link-slow", "GPU 2")]
    assert [it["rule"] for it in result.first["symptoms"]] == ["gpu-slower-than-siblings"]


@pytest.mark.parametrize("in_use", [{"processes": 1}, {"utilization": 80}, {"free_mib": 9000}, {"mig_devices": 1}])
def test_a_gpu_that_runs_a_job_is_never_timed(examine, tmp_path, in_use):
    result = examine("--full", "--force", **H100, gpus=2, gpu0=in_use, trace=tmp_path / "trace")
    assert [result.statuses("driver", it)["speed"] for it in ("gpu:0", "gpu:1")] == ["skipped", "passed"]
    assert "cuEventCreate 0" not in (tmp_path / "trace").read_text()


def test_copies_are_checked(examine):
    assert [it[1] for it in found(examine("--full", spoils_copies=1))] == ["gpu-computes-wrong-values"]


def test_no_pinned_memory_is_no_fault(examine):
    result = examine("--full", cuMemAllocHost=2)
    assert (result.status, result.statuses("driver", "gpu:0")["speed"]) == (0, "skipped")


def test_the_product_goes_through_the_framework(examine):
    machine = {"gpus": 3, "batch_ms": 200, "gpu1": {"batch_ms": 800}}
    result = examine("repro", "speed", python=downloads.get("torch-cpu"), lab={"gpus": 3}, **machine)
    assert speeds(result)["float16 matrix product in torch"] == pytest.approx(2 * 512**3 / 0.2 / 1e12, rel=0.01)
    assert found(result) == [("warning", "gpu-slower-than-siblings", "GPU 1")]


def test_compare_names_the_node_that_is_far_below_like_nodes(examine, tmp_path):
    nodes = {"a": {}, "b": {"to_gpu": 22}, "c": {"to_gpu": 9}, "d": {"name": "Tesla T4", "to_gpu": 6}}
    for name, scenario in nodes.items():
        result = examine("--full", **scenario)
        assert found(result) == []
        (tmp_path / f"{name}.json").write_text(json.dumps(result.report["snapshot"]) if name == "b" else result.out)
    for names, odd in (("abcd", ["c.json"]), ("ca", ["c.json"]), ("ab", [])):
        outliers = doctor("compare", "--json", *(f"{name}.json" for name in names), cwd=tmp_path).report["outliers"]
        assert [it["name"] for it in outliers] == odd
        assert all("copies to the GPU 9 GB/s" in it["differences"][0]["text"] for it in outliers)


def test_compare_tells_snapshots_apart_by_their_cards_state(examine, tmp_path):
    for name, scenario in {"a": {}, "b": {"replays": 5}, "c": {"width": 1}, "d": {"width": 8}}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(examine(**scenario).report["snapshot"]))
    outliers = doctor("compare", "--json", *(f"{name}.json" for name in "abcd"), cwd=tmp_path).report["outliers"]
    assert {it["name"]: [one["value"] for one in it["differences"]] for it in outliers} == {
        "c.json": ["x1", "pcie-link-narrow"],
        "d.json": ["x8"],
    }
