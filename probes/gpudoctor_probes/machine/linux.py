"""A Linux host, from /proc, /sys, /dev and /etc. No command is run."""

import contextlib
import os
import re
import stat
import sys
from typing import Any, Dict, List, Optional, Set

from gpudoctor_probes.machine.files import names_in, read
from gpudoctor_probes.machine.kernel_log import driver_lines
from gpudoctor_probes.machine.pci import NVIDIA, summarise_bus
from gpudoctor_probes.supervision.journal import Journal

assert sys.platform != "win32"

_PCI = "/sys/bus/pci/devices"
_POWER = "/sys/class/power_supply"
_SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_NODE = re.compile(r"nvidia(\d+|ctl|-uvm)|dxg|nvmap|nvhost-ctrl-gpu")
_JETSON_NODES = ["/dev/nvgpu/igpu0/ctrl", "/dev/dri/renderD128"]  # CUDA needs the second from JetPack 6 on
_MODULE_FILE = re.compile(r"/nvidia(-current|-current-open|-tesla[\w-]*)?\.ko[.\w]*:")


def describe_linux(journal: Journal) -> None:
    kernel = read("/proc/sys/kernel/osrelease") or os.uname().release
    release = dict(re.findall(r'^(\w+)="?([^"\n]*)', read("/etc/os-release") or "", re.MULTILINE))
    jetson = _jetson(kernel)
    journal.note(
        os="wsl" if "microsoft" in kernel.lower() else "linux",
        kernel=kernel,
        shell="posix",
        distribution=release.get("PRETTY_NAME"),
        distribution_ids=(release.get("ID", "") + " " + release.get("ID_LIKE", "")).split(),
        glibc=_glibc(),
        container=_container(),
        jetson=jetson,
        secure_boot=_secure_boot(),
        shared_memory_mib=_shared_memory_mib(),
        memory_available_mib=_memory_available_mib(),
        battery=_battery(),
    )
    journal.step("pci")
    journal.note(**summarise_bus([_pci_device(address) for address in names_in(_PCI)]))
    journal.step("module")
    listed = read("/proc/modules")
    modules = None if listed is None else {line.split(" ")[0] for line in listed.splitlines()}
    journal.note(module=_module(modules), nouveau=None if modules is None else "nouveau" in modules)
    journal.note(nodes=_nodes(bool(jetson)))
    journal.step("kernel-log")
    lines = driver_lines()
    journal.note(kernel_log=lines or [], kernel_log_read=lines is not None)


def _glibc() -> Optional[str]:
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2] or None
    except (OSError, ValueError):  # musl
        return None


def _container() -> str:
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return "kubernetes"
    for kind, marker in (("apptainer", "/.singularity.d"), ("podman", "/run/.containerenv"), ("docker", "/.dockerenv")):
        if os.path.exists(marker):
            return kind
    groups = read("/proc/1/cgroup") or ""
    for kind, word in (("kubernetes", "kubepods"), ("podman", "libpod"), ("docker", "docker"), ("lxc", "/lxc")):
        if word in groups:
            return kind
    if read("/run/systemd/container") not in (None, "", "wsl"):
        return "other"
    # Under cgroup v2 a container's groups have no telling name, but its root is still an overlay of image layers.
    root = re.search(r"^\S+ / overlay (.*)", read("/proc/mounts") or "", re.MULTILINE)
    return "other" if root and re.search("docker|containerd|containers|buildkit", root.group(1)) else ""


def _jetson(kernel: str) -> Optional[Dict[str, Optional[str]]]:
    tree = "/proc/device-tree" if os.path.exists("/proc/device-tree/compatible") else "/sys/firmware/devicetree/base"
    chip = re.search(r"nvidia,(tegra\d+)", read(tree + "/compatible") or "")
    release = re.search(r"R(\d+) \(release\), REVISION: ([\d.]*\d)", read("/etc/nv_tegra_release") or "")
    if not (chip or release or "tegra" in kernel or read("/sys/devices/soc0/family") == "Tegra"):
        return None
    return {
        "model": read(tree + "/model"),
        "chip": chip.group(1) if chip else None,
        "l4t": ".".join(release.groups()) if release else None,
    }


def _secure_boot() -> Optional[bool]:
    try:
        with open(_SECURE_BOOT, "rb") as file:
            return file.read()[4:5] == b"\x01"  # after four bytes of attributes
    except OSError:
        return None


def _shared_memory_mib() -> Optional[int]:
    try:
        size = os.statvfs("/dev/shm")
    except OSError:
        return None
    return size.f_blocks * size.f_frsize >> 20 or None  # a tmpfs without a limit reports 0


def _memory_available_mib() -> Optional[int]:
    available = re.search(r"MemAvailable:\s*(\d+)", read("/proc/meminfo") or "")
    return int(available.group(1)) >> 10 if available else None


def _battery() -> bool:
    """The machine's own, and not that of a wireless mouse."""
    supplies = [f"{_POWER}/{name}" for name in names_in(_POWER)]
    return any(read(f"{it}/type") == "Battery" and read(f"{it}/scope") != "Device" for it in supplies)


def _pci_device(address: str) -> Dict[str, Any]:
    def number(name: str) -> str:
        return (read(f"{_PCI}/{address}/{name}") or "")[2:]

    device: Dict[str, Any] = {
        "address": address,
        "vendor": number("vendor"),
        "class": number("class"),
        "device_id": number("device"),
    }
    with contextlib.suppress(OSError):
        device["driver"] = os.path.basename(os.readlink(f"{_PCI}/{address}/driver"))
    if device["vendor"] == NVIDIA:
        lanes = read(f"{_PCI}/{address}/../max_link_width") or ""  # of the port that it hangs from
        device["slot_width"] = int(lanes) if lanes.isdecimal() else None
    return device


def _module(modules: Optional[Set[str]]) -> Dict[str, Any]:
    banner = read("/proc/driver/nvidia/version") or ""
    version = re.search(r"NVRM version:.*?\s(\d{2,3}\.\d+[.\d]*)\s", banner)
    loaded = True if banner else None if modules is None else "nvidia" in modules
    return {
        "loaded": loaded,
        "version": version.group(1) if version else read("/sys/module/nvidia/version"),
        "flavour": ("open" if "Open Kernel Module" in banner else "proprietary") if banner else None,
        "built_for": None if loaded else _kernels_with_module(),
    }


def _kernels_with_module() -> List[str]:
    releases = names_in("/lib/modules")
    return [name for name in releases if _MODULE_FILE.search(read(f"/lib/modules/{name}/modules.dep") or "")]


def _nodes(jetson: bool) -> List[Dict[str, Any]]:
    paths = ["/dev/" + name for name in names_in("/dev") if _NODE.fullmatch(name)]
    nodes = []
    for path in paths + (_JETSON_NODES if jetson else []):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            # Opening a node would wake the GPU, so only the permissions are asked.
            accessible = os.access(path, os.R_OK | os.W_OK)
            mode, group = stat.filemode(status.st_mode), _group(status.st_gid)
            nodes.append({"path": path, "mode": mode, "group": group, "accessible": accessible})
    return nodes


def _group(number: int) -> str:
    # Not the grp module, which may ask a directory server.
    named = re.search(rf"^([^:\n]+):[^:\n]*:{number}:", read("/etc/group") or "", re.MULTILINE)
    return named.group(1) if named else str(number)
