"""Well machines for the simulated driver, to be made sick one key at a time."""

from tests.lab import trees

H100 = {"name": "NVIDIA H100 80GB HBM3", "compute": 90, "total_mib": 81559, "max_generation": 5, "default_watts": 700}
H100 |= {"ecc_errors": 0, "recovery": 0, "remapped_rows": 0, "sram_errors": 0, "nvlinks": 18, "fabric": 3}
HGX = H100 | {"gpus": 8}
V100 = {"name": "Tesla V100-SXM2-16GB", "compute": 70, "old": True, "driver": "470.256.02", "level": 11040}
V100 |= {"ecc_errors": 0, "retired_pages": 0, "max_generation": 3}


def xid(gpu, number, text="pid=4242, name=python3, Ch 00000008"):
    return f"NVRM: Xid (PCI:{trees.address_of(gpu)[:-2]}): {number}, {text}"


def recovery(gpu, before, after):
    names = ["None", "GPU Reset Required", "Node Reboot Required", "Drain P2P", "Drain and Reset"]
    return xid(
        gpu, 154, f"GPU recovery action changed from {before:#x} ({names[before]}) to {after:#x} ({names[after]})"
    )


def found(result):
    """Each root cause that is no mere note, with the cards that it is about."""
    return [(it["severity"], it["rule"], *it["gpus"]) for it in result.report["findings"] if it["severity"] != "info"]


def states(result):
    return [gpu["state"] for gpu in result.report["gpus"]]
