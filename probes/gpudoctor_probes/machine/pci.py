"""Sort a PCI bus's devices into NVIDIA's and other makers' GPUs."""

import re
from typing import Any, Dict, List

NVIDIA = "10de"
_OTHER_MAKERS = {"1002": "AMD", "8086": "Intel"}
_GPU_CLASSES = ("03", "12")  # display controllers and accelerators
_NVSWITCH_CLASS = "0680"


def summarise_bus(devices: List[Dict[str, Any]]) -> Dict[str, Any]:
    """The `pci_*` and `other_gpus` fields of a host. A device that could not be read might be a GPU."""
    readable = bool(devices) and all(device["vendor"] for device in devices)
    makers = {_OTHER_MAKERS.get(it["vendor"]) for it in devices if it["class"].startswith(_GPU_CLASSES)}
    return {
        "pci_total": len(devices) if readable else None,
        "pci_nvidia": [_nvidia_device(device) for device in devices if device["vendor"] == NVIDIA],
        "other_gpus": sorted(filter(None, makers)),
    }


def device_from_windows_ids(instance: str, compatible: List[str]) -> Dict[str, Any]:
    r"""From such as `PCI\VEN_10DE&DEV_2684&REV_A1\4&2283F625&0&0008` and `PCI\CC_030000`."""

    def number(key: str) -> str:
        found = re.search(key + r"_([0-9A-F]{4})", " ".join([instance, *compatible]), re.IGNORECASE)
        return found.group(1).lower() if found else ""

    vendor, device = number("VEN"), number("DEV")
    return {
        "address": f"VEN_{vendor}&DEV_{device}".upper(),
        "vendor": vendor,
        "device_id": device,
        "class": number("CC"),
    }


def _nvidia_device(device: Dict[str, Any]) -> Dict[str, Any]:
    code = device["class"]
    kind = "gpu" if not code or code.startswith(_GPU_CLASSES) else "other"
    return {
        "address": device["address"],
        "device_id": device["device_id"] or None,
        "kind": "nvswitch" if code.startswith(_NVSWITCH_CLASS) else kind,
        "driver": device.get("driver"),
        "slot_width": device.get("slot_width"),
    }
