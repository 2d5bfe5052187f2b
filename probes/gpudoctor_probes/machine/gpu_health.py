"""The present state of a card, through NVML: its memory, its links, its power and its clocks. Nothing is judged."""

import contextlib
import ctypes
import time
from typing import Any, Dict, List, Optional

from gpudoctor_probes.machine.nvml_calls import (
    INVALID_ARGUMENT,
    NOT_SUPPORTED,
    Query,
    first_answer,
    first_of,
    handle_of,
    nvml,
)
from gpudoctor_probes.supervision.journal import Journal

_RECOVERY_ACTION = 230
_FIELD_TYPES = ("dVal", "uiVal", "ulVal", "ullVal", "sllVal", "siVal", "usVal")
_CORRECTED, _UNCORRECTED, _VOLATILE, _SRAM = 0, 1, 0, 7
_SLOWDOWNS = (("hardware", 0x8), ("driver-thermal", 0x20), ("thermal", 0x40), ("power-brake", 0x80))
_FABRIC_STATES = {1: "not-started", 2: "in-progress", 3: "completed"}
_LOOKS, _SECONDS_BETWEEN_LOOKS = 3, 0.25


def health_queries(gpu: Any) -> List[Query]:
    return [
        ("recovery_action", lambda: _field(gpu, _RECOVERY_ACTION)),
        ("ecc", lambda: bool(nvml.nvmlDeviceGetEccMode(gpu)[0])),
        ("ecc_uncorrected", lambda: nvml.nvmlDeviceGetTotalEccErrors(gpu, _UNCORRECTED, _VOLATILE)),
        ("remapped_rows", lambda: _remapped_rows(gpu)),
        ("retired_pages", lambda: sum(len(nvml.nvmlDeviceGetRetiredPages(gpu, cause)) for cause in (0, 1))),
        ("retirement_pending", lambda: bool(nvml.nvmlDeviceGetRetiredPagesPendingStatus(gpu))),
        ("sram", lambda: first_answer(lambda: _sram_status(gpu), lambda: _sram_counters(gpu))),
        ("pcie", lambda: pcie_link(gpu)),
        ("pcie_max_width", lambda: nvml.nvmlDeviceGetMaxPcieLinkWidth(gpu)),
        ("pcie_max_generation", lambda: nvml.nvmlDeviceGetMaxPcieLinkGeneration(gpu)),
        ("pcie_replays", lambda: nvml.nvmlDeviceGetPcieReplayCounter(gpu)),
        ("c2c", lambda: bool(nvml.nvmlDeviceGetC2cModeInfoV(gpu).isC2cEnabled)),
        ("nvlinks", lambda: _nvlinks(gpu)),
        ("fabric", lambda: _fabric(gpu)),
        ("power_limit_w", lambda: _power_limit(gpu) // 1000),
        ("power_default_w", lambda: nvml.nvmlDeviceGetPowerManagementDefaultLimit(gpu) // 1000),
        ("temperature", lambda: nvml.nvmlDeviceGetTemperature(gpu, 0)),
        ("slowdowns", lambda: _slowdowns(gpu)),
    ]


def probe_changes(journal: Journal, cards: List[Dict[str, Any]]) -> None:
    """Look again at these cards, all at once: one reading cannot show that a slowdown lasts or that a count grows.

    Each card's new fields are noted under its index.
    """
    journal.step("watch")
    gpus = [handle_of(card["index"]) for card in cards]
    replays = [_replays(gpu) for gpu in gpus]
    lasting = [card.get("slowdowns") or [] for card in cards]
    for _ in range(_LOOKS):
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        lasting = [kinds and [it for it in _slowdowns(gpu) if it in kinds] for gpu, kinds in zip(gpus, lasting)]  # noqa: B905
    for place, card in enumerate(cards):
        before, after = replays[place], _replays(gpus[place])
        grown = None if before is None or after is None else max(0, after - before)
        journal.note(**{str(card["index"]): {"lasting_slowdowns": lasting[place], "pcie_new_replays": grown}})


def pcie_link(gpu: Any) -> Dict[str, int]:
    return {
        "generation": nvml.nvmlDeviceGetCurrPcieLinkGeneration(gpu),
        "width": nvml.nvmlDeviceGetCurrPcieLinkWidth(gpu),
    }


def _replays(gpu: Any) -> Optional[int]:
    with contextlib.suppress(nvml.NVMLError):
        return int(nvml.nvmlDeviceGetPcieReplayCounter(gpu))
    return None


def _field(gpu: Any, number: int) -> int:
    """The call succeeds even when the field does not, and the value is then rubbish."""
    field = nvml.nvmlDeviceGetFieldValues(gpu, [number])[0]
    if field.nvmlReturn:  # a driver that is older than the field calls its number invalid
        raise nvml.NVMLError(NOT_SUPPORTED if field.nvmlReturn == INVALID_ARGUMENT else field.nvmlReturn)
    return int(getattr(field.value, _FIELD_TYPES[field.valueType]))


def _remapped_rows(gpu: Any) -> Dict[str, Any]:
    correctable, uncorrectable, pending, failed = nvml.nvmlDeviceGetRemappedRows(gpu)
    return {
        "correctable": correctable,
        "uncorrectable": uncorrectable,
        "pending": bool(pending),
        "failed": bool(failed),
    }


def _sram_status(gpu: Any) -> Dict[str, Any]:
    status = nvml.c_nvmlEccSramErrorStatus_v1_t()
    nvml.nvmlDeviceGetSramEccErrorStatus(gpu, ctypes.byref(status))
    return {
        "corrected": status.volatileCor,
        "uncorrected": status.volatileUncParity + status.volatileUncSecDed,
        "over_threshold": bool(status.bThresholdExceeded),
    }


def _sram_counters(gpu: Any) -> Dict[str, Any]:
    kinds = {"corrected": _CORRECTED, "uncorrected": _UNCORRECTED}
    return {name: nvml.nvmlDeviceGetMemoryErrorCounter(gpu, kind, _VOLATILE, _SRAM) for name, kind in kinds.items()}


def _nvlinks(gpu: Any) -> List[bool]:
    """Whether each link is up. One that the card does not have is left out."""
    states = []
    for link in range(nvml.NVML_NVLINK_MAX_LINKS):
        try:
            states.append(bool(nvml.nvmlDeviceGetNvLinkState(gpu, link)))
        except nvml.NVMLError as error:
            if error.value not in (NOT_SUPPORTED, INVALID_ARGUMENT):
                raise
    return states


def _fabric(gpu: Any) -> Optional[Dict[str, Any]]:
    def filled(function: Any, info: Any) -> Any:
        function(gpu, ctypes.byref(info))
        return info

    info = first_answer(
        lambda: filled(nvml.nvmlDeviceGetGpuFabricInfoV, nvml.c_nvmlGpuFabricInfo_v3_t()),
        lambda: filled(nvml.nvmlDeviceGetGpuFabricInfoV, nvml.c_nvmlGpuFabricInfo_v2_t()),
        lambda: filled(nvml.nvmlDeviceGetGpuFabricInfo, nvml.c_nvmlGpuFabricInfo_t()),
    )
    state = _FABRIC_STATES.get(info.state)
    if state == "completed" and info.status:  # the status means nothing before then
        state = None if info.status == NOT_SUPPORTED else "failed"
    # Bandwidth is the mask's lowest two bits, in which 1 is "degraded". Summaries 2 and 3 are unhealthy, limited.
    degraded = getattr(info, "healthMask", 0) & 3 == 1 or getattr(info, "healthSummary", 0) in (2, 3)
    return {"state": state, "degraded": degraded} if state else None


def _power_limit(gpu: Any) -> int:
    """The enforced limit also takes in what a server's management controller has set."""
    return int(first_of(gpu, "nvmlDeviceGetEnforcedPowerLimit", "nvmlDeviceGetPowerManagementLimit"))


def _slowdowns(gpu: Any) -> List[str]:
    bits = first_of(gpu, "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons")
    return [name for name, mask in _SLOWDOWNS if bits & mask]
