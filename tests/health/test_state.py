"""The present state of each card in the simulated NVML: sick, well, unsupported, and absent from an old driver."""

import pytest

from tests.health.nodes import H100, HGX, V100, found, states
from tests.lab import trees
from tests.lab.doctor import advice
from tests.platforms.machines import evidence

BATTERY = {"files": {"/sys/class/power_supply/BAT0/type": "Battery\n"}}
MOUSE = {"files": {"/sys/class/power_supply/hid/type": "Battery\n", "/sys/class/power_supply/hid/scope": "Device\n"}}
RESET = f"sudo nvidia-smi --gpu-reset -i {trees.address_of(5)}"
REPLACE = "sudo nvidia-bug-report.sh"

ONE_OF_EIGHT = {
    "reset": ({"recovery": 1}, "error", "gpu-needs-reset", RESET),
    "reboot": ({"recovery": 2}, "error", "gpu-needs-reboot", "reboot the machine"),
    "drain": ({"recovery": 3}, "error", "gpu-needs-recovery", "between GPUs"),
    "drain-and-reset": ({"recovery": 4}, "error", "gpu-needs-reset", RESET),
    "a-later-drivers-action": ({"recovery": 19}, "error", "gpu-needs-recovery", "nvidia-smi -q"),
    "refuses-queries": ({"nvmlDeviceGetRemappedRows": 16}, "error", "nvml-says-reset", RESET),
    "remap-failed": ({"remap_failed": 1, "recovery": 1, "ecc_errors": 4}, "error", "row-remapping-failed", REPLACE),
    "remap-pending": ({"remap_pending": 1, "recovery": 4, "ecc_errors": 1}, "error", "row-remapping-pending", RESET),
    "remap-pending-and-reboot": ({"remap_pending": 1, "recovery": 2}, "error", "gpu-needs-reboot", "reboot"),
    "many-rows": ({"remapped_rows": 512}, "error", "many-rows-remapped", REPLACE),
    "sram": ({"sram_errors": 3, "ecc_errors": 3}, "error", "sram-errors-counted", RESET),
    "sram-threshold": ({"sram_over_threshold": 1}, "error", "sram-worn-out", REPLACE),
    "sram-corrected": ({"sram_corrected": 50000}, "warning", "sram-errors-corrected", "keeps rising"),
    "contained-ecc": ({"ecc_errors": 1}, "warning", "ecc-errors-counted", RESET),
    "x1": ({"width": 1}, "warning", "pcie-link-narrow", "seat the card"),
    "x8": ({"width": 8}, "warning", "pcie-link-narrow", "seat the card"),
    "generation-1-at-work": ({"generation": 1, "utilization": 100}, "warning", "pcie-link-slow", "seat the card"),
    "replays-rising": ({"replays": 900, "replays_a_reading": 200}, "warning", "pcie-link-replays", "seat the card"),
    "replays-for-weeks": ({"replays": 90_000_000}, "warning", "pcie-link-replays", "seat the card"),
    "some-nvlinks": ({"nvlinks_down": 2}, "warning", "nvlinks-down", "Reboot"),
    "all-nvlinks": ({"nvlinks_down": 18}, "warning", "nvlinks-down", "Reboot"),
    "fabric-failed": ({"fabric_status": 999}, "error", "fabric-not-joined", "nvidia-fabricmanager"),
    "fabric-pending": ({"fabric": 2}, "error", "fabric-not-joined", "nvidia-fabricmanager"),
    "fabric-first-layout": ({"fabric": 2, "nvmlDeviceGetGpuFabricInfoV": 13}, "error", "fabric-not-joined", "fabric"),
    "fabric-degraded": ({"fabric_degraded": 1, "fabric_version": 2}, "warning", "fabric-degraded", "Fabric"),
    "fabric-unhealthy": ({"fabric_summary": 2}, "warning", "fabric-degraded", "Fabric"),
    "power": ({"watts": 500}, "warning", "power-limit-low", f"sudo nvidia-smi -i {trees.address_of(5)} -pl 700"),
    "power-by-controller": ({"enforced_watts": 200}, "warning", "power-limit-low", "management controller"),
    "hardware-slowdown": ({"slowdown": 0x8}, "warning", "gpu-slowed-down", "cooling"),
    "power-brake": ({"slowdown": 0x88}, "warning", "gpu-slowed-down", "power supply"),
    "hot": ({"slowdown": 0x20, "temperature": 88}, "warning", "gpu-slowed-down", "cooling"),
}


@pytest.mark.parametrize(("fault", "severity", "rule", "fix"), ONE_OF_EIGHT.values(), ids=ONE_OF_EIGHT)
def test_one_sick_card_of_eight_is_named_without_a_kernel(examine, fault, severity, rule, fix):
    result = examine("--quick", **HGX, gpu5=fault)
    assert found(result) == [(severity, rule, "GPU 5")] and result.status == (severity == "error")
    assert "GPU 5" in result.first["title"] and result.first["evidence"] and fix in advice(result.first)
    assert [state != "untested" for state in states(result)] == [gpu == 5 for gpu in range(8)]


WHOLE_MACHINES = {
    "retirement-pending": (V100 | {"retired_pages": 1, "retirement_pending": 1}, "page-retirement-pending"),
    "many-pages": (V100 | {"retired_pages": 63}, "many-pages-retired"),
    "sram-on-an-old-driver": (V100 | {"sram_errors": 1}, "sram-errors-counted"),
    "hot-on-an-old-driver": (V100 | {"hot": 1}, "gpu-slowed-down"),
    "alone-at-x1": ({"width": 1}, "pcie-link-narrow"),
    "x1-by-design-is-still-slow": ({"width": 1, "node": {"slots": [1]}}, "pcie-link-narrow"),
    "all-at-x4": (HGX | {"width": 4}, "pcie-link-narrow"),
    "every-nvlink-down": (HGX | {"nvlinks_down": 18}, "nvlinks-down"),
    "every-nvlink-down-no-fabric": (HGX | {"nvlinks_down": 18, "fabric": 0}, "nvlinks-down"),
    "a-switch-is-gone": (HGX | {"nvlinks_down": 4, "fabric": 0, "node": {"nvswitch": True}}, "nvlinks-down"),
    "half-a-bridge": ({"gpus": 2, "nvlinks": 4, "gpu1": {"nvlinks_down": 1}}, "nvlinks-down"),
    "a-third-of-its-power": ({"watts": 150, "node": MOUSE}, "power-limit-low"),
    "limit-without-enforced": ({"watts": 150, "nvmlDeviceGetEnforcedPowerLimit": 3}, "power-limit-low"),
    "fabric-never-started": (HGX | {"fabric": 1}, "fabric-not-started"),
    "no-fabric-manager": (HGX | {"fabric": 2, "cuInit": 802, "nvlinks_down": 18}, "fabric-not-ready"),
}


@pytest.mark.parametrize(("machine", "rule"), WHOLE_MACHINES.values(), ids=WHOLE_MACHINES)
def test_a_sick_machine(examine, machine, rule):
    assert {it[1] for it in found(examine("--quick", **machine))} == {rule}


UNSUPPORTED = (
    *("FieldValues", "CurrPcieLinkWidth", "MaxPcieLinkWidth", "MaxPcieLinkGeneration", "PcieReplayCounter"),
    *("GpuFabricInfoV", "GpuFabricInfo", "EnforcedPowerLimit", "PowerManagementLimit", "PowerManagementDefaultLimit"),
    *("CurrentClocksThrottleReasons", "UtilizationRates", "PerformanceState"),
)
WELL = {
    "idle-at-generation-1": HGX,
    "old-driver": V100,
    "nothing-is-supported": {f"nvmlDeviceGet{name}": 3 for name in UNSUPPORTED},
    "cloud-t4s": {"gpus": 4, "name": "Tesla T4", "width": 8, "max_generation": 3},
    "one-cloud-t4": {"name": "Tesla T4", "width": 8},
    "an-x8-card": {"name": "NVIDIA GeForce RTX 4060", "width": 4, "max_width": 8},
    "slots-that-differ": {"gpus": 2, "gpu1": {"width": 4}, "node": {"slots": [16, 4]}},
    "unlike-cards": {"gpus": 2, "gpu1": {"name": "Tesla T4", "width": 8, "default_watts": 70}},
    "a-desktop-at-resting-clocks": {"utilization": 60, "performance_state": 8, "generation": 1},
    "an-older-slot-at-work": {"gpus": 2, "utilization": 90, "gpu1": {"max_generation": 3}},
    "no-bridge": {"gpus": 2, "name": "NVIDIA GeForce RTX 3090", "nvlinks": 4, "nvlinks_down": 4},
    "two-of-three-bridged": {"gpus": 3, "name": "NVIDIA RTX A6000", "nvlinks": 4, "gpu2": {"nvlinks_down": 4}},
    "twelve-of-eighteen": {"gpus": 2, "name": "NVIDIA H100 NVL", "nvlinks": 18, "nvlinks_down": 6},
    "h800": HGX | {"name": "NVIDIA H800", "nvlinks_down": 10},
    "half-a-volta-mesh": V100 | {"gpus": 4, "nvlinks": 6, "nvlinks_down": 1, "gpu0": {"nvlinks_down": 2}},
    "one-gpu-of-a-board": H100 | {"nvlinks_down": 18, "fabric": 2},
    "one-card-under-mig": HGX | {"gpu3": {"mig_devices": 2, "nvlinks_down": 18}},
    "fabric-says-not-supported": HGX | {"fabric_status": 3},
    "old-remapped-rows": HGX | {"gpu2": {"remapped_rows": 9}},
    "old-retired-pages": V100 | {"retired_pages": 12},
    "a-few-replays": HGX | {"gpu2": {"replays": 4000}},
    "a-laptops-cap": {"name": "NVIDIA GeForce RTX 4070 Laptop GPU", "watts": 35, "default_watts": 115, "idle_width": 2},
    "a-laptop-by-its-battery": {"name": "NVIDIA GeForce RTX 2060", "watts": 35, "idle_width": 1, "node": BATTERY},
    "a-sites-cap": HGX | {"watts": 500},
    "a-raised-limit": {"gpus": 2, "gpu0": {"watts": 600}},
    "grace-hopper": H100 | {"name": "NVIDIA H100 96GB HBM3", "c2c": 1, "width": 1},
    "spark": {"name": "NVIDIA GB10", "integrated": 1, "width": 1},
    "a-clock-change": {"slowdown": 0x8, "slowdown_readings": 1},
    "a-cool-laptops-thermal-bit": {"slowdown": 0x20, "temperature": 45},
}


@pytest.mark.parametrize("machine", WELL.values(), ids=WELL)
def test_a_well_machine_raises_no_alarm(examine, machine):
    result = examine("--strict", **machine)
    assert (result.status, found(result)) == (0, []) and set(states(result)) == {"ok"}
    assert not any("gave no answer" in text for text in result.report["untested"])


def test_what_was_read_is_in_the_snapshot(examine):
    card = examine("--quick", **H100, replays=7, processes=1).report["snapshot"]["nvml"]["gpus"][0]
    assert card.items() >= {"recovery_action": 0, "pcie_replays": 7, "power_limit_w": 700, "c2c": None}.items()
    assert (card["pcie"], card["nvlinks"]) == ({"generation": 1, "width": 16}, [True] * 18)
    assert card["holders"] == [{"pid": 4000, "program": "python3", "memory_mib": 3072}]
    assert card["unavailable"]["retired_pages"] == "Not Supported"


def test_an_old_driver_lacks_queries_and_nothing_is_made_up(examine):
    card = examine("--quick", **V100).report["snapshot"]["nvml"]["gpus"][0]
    assert [card[name] for name in ("recovery_action", "fabric", "c2c", "retired_pages")] == [None, None, None, 0]
    assert card["unavailable"]["fabric"] == "Function Not Found"


def test_a_query_that_fails_is_listed_as_not_tested(examine):
    untested = examine(**H100, nvmlDeviceGetRemappedRows=999).report["untested"]
    assert "GPU 0 gave no answer for remapped_rows (Unknown Error)." in untested
    assert any("kernel log" in text for text in untested)
    assert examine(**H100, node={"log": []}).report["untested"] == []


def test_three_faults_on_three_cards_are_three_findings(examine):
    result = examine(**HGX, gpu1={"remap_failed": 1}, gpu2={"width": 1}, gpu3={"nvlinks_down": 6})
    assert [(it["cause"], it["gpus"]) for it in result.report["findings"]] == [
        ("hardware-fault", ["GPU 1"]),
        ("gpu-degraded", ["GPU 2"]),
        ("gpu-degraded", ["GPU 3"]),
    ]
    assert states(result) == ["ok", "problem", "degraded", "degraded", *["ok"] * 4]
    assert "PCIe link at x1 while idle; its siblings have x16" in evidence(result.report["findings"][1])


@pytest.mark.parametrize("fault", [{"recovery": 1}, {"remap_failed": 1}, {"nvmlDeviceGetTemperature": 15}])
def test_a_fault_on_a_card_that_the_job_was_not_given_is_a_warning(examine, fault):
    hidden = examine(**HGX, gpu5=fault, env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert hidden.status == 0 and [(it[0], it[2]) for it in found(hidden)] == [("warning", "GPU 5")]
    assert "not given" in hidden.first["explanation"]
    assert examine(**HGX, gpu5=fault, env={"CUDA_VISIBLE_DEVICES": "0,5"}).status == 1


def test_in_a_container_the_reset_is_for_the_host(examine):
    first = examine(**H100 | {"recovery": 1}, node={"container": True}).first["remedies"][0]
    assert first["command"] is None and "On its host" in first["summary"]
