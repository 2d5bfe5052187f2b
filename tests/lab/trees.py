"""File trees that stand in for a Linux machine's /sys, /proc and /dev."""

import json
from typing import NamedTuple

KERNEL = "6.8.0-45-generic"
UPTIME = 30 * 86400
BRIDGE, NVIDIA_GPU, AMD_GPU = ("0x8086", "0x060000"), ("0x10de", "0x030000"), ("0x1002", "0x030000")
PROPRIETARY = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  {}  Tue May 14 2025\nGCC version:  gcc version 13.2.0\n"


def write_tree(root, files):
    for path, content in files.items():
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        if path.startswith("/dev/"):
            file.chmod(0o666)
    return root


def machine(root, *, pci=(NVIDIA_GPU,), module="580.65.06", container=False, kernel=KERNEL, files=None):
    """By default an Ubuntu host with one GPU and its module loaded. `pci=None` leaves the bus unreadable."""
    tree = {
        "/etc/os-release": 'PRETTY_NAME="Ubuntu 24.04 LTS"\nID=ubuntu\nID_LIKE=debian\n',
        "/proc/sys/kernel/osrelease": kernel,
        "/proc/modules": "ext4 1 0 - Live 0x0\n" + ("nvidia 1 0 - Live 0x0\n" if module else ""),
        "/dev/null": "",
    }
    for number, (vendor, kind) in enumerate(() if pci is None else (BRIDGE, *pci)):
        folder = f"/sys/bus/pci/devices/0000:{number:02x}:00.0"
        tree |= {f"{folder}/vendor": vendor, f"{folder}/class": kind, f"{folder}/device": "0x2684"}
    if module:
        tree["/proc/driver/nvidia/version"] = PROPRIETARY.format(module)
        tree |= {} if container else dict.fromkeys(("/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-uvm"), "")
    if container:
        tree["/.dockerenv"] = ""
    return write_tree(root, tree | (files or {}))


def address_of(gpu):
    """Where the simulated driver has it."""
    return f"0000:{0x10 + gpu:02x}:00.0"


def node(root, gpus, *, log=None, slots=None, nvswitch=False, files=None, **options):
    """A machine whose bus agrees with the simulated driver. `log` holds the kernel's lines, each after its age."""
    tree = {}
    for gpu in range(gpus):
        card = f"/sys/bus/pci/ports/{gpu}/{address_of(gpu)}"
        tree |= {f"{card}/vendor": NVIDIA_GPU[0], f"{card}/class": "0x030200", f"{card}/device": "0x2330"}
        tree |= {f"/sys/bus/pci/ports/{gpu}/max_link_width": f"{slots[gpu]}\n"} if slots else {}
    if log is not None:
        records = (f"4,{at},{(UPTIME - age) * 10**6},-;{text}\n" for at, (age, text) in enumerate(log))
        tree["/dev/kmsg"] = "6,0,0,-;Linux version 6.8.0\n" + "".join(records)
    machine(root, pci=[("0x10de", "0x068000")] * nvswitch, files=tree | (files or {}), **options)
    for gpu in range(gpus):
        card = root / f"sys/bus/pci/ports/{gpu}/{address_of(gpu)}"
        (card / "driver").symlink_to("../../../drivers/nvidia")
        (root / "sys/bus/pci/devices" / card.name).symlink_to(card)
    return root


def without_gpu(root, **options):
    return machine(root, pci=(), module=None, **options)


def bind(root, driver):
    """Give the first GPU to a kernel driver."""
    (root / "sys/bus/pci/devices/0000:01:00.0/driver").symlink_to(f"../../../bus/pci/drivers/{driver}")
    return root


def close_nodes(root, groups):
    """Leave each node, by path, to root and to the group named for it."""
    for path in groups:
        (root / path.lstrip("/")).chmod(0o660)
    numbers = {name: 40 + number for number, name in enumerate(sorted(set(groups.values())))}
    listing = "".join(f"{name}:x:{number}:\n" for name, number in numbers.items())
    owners = {path: numbers[name] for path, name in groups.items()}  # only root could really chown them
    return write_tree(root, {"/etc/group": listing, "/owners.json": json.dumps(owners)})


def wsl(root, *, version=2, **options):
    kernel = "5.15.153.1-microsoft-standard-WSL2" if version == 2 else "4.4.0-19041-Microsoft"
    files = {"/dev/dxg": ""} if version == 2 and not options.get("container") else {}
    return machine(root, pci=[("0x1414", "0x030200")], module=None, kernel=kernel, files=files, **options)


class Board(NamedTuple):
    model: str
    chip: str
    l4t: str
    kernel: str
    nodes: tuple
    module: str | None = None  # from JetPack 6 on, NVIDIA's open module drives the display


_NVHOST = ("/dev/nvmap", "/dev/nvhost-ctrl-gpu")
_NVGPU = ("/dev/nvmap", "/dev/nvgpu/igpu0/ctrl", "/dev/dri/renderD128")
JETSONS = {
    "tx2": Board("quill", "tegra186", "32.7.1", "4.9.253-tegra", _NVHOST),
    "xavier": Board("Jetson-AGX", "tegra194", "35.4.1", "5.10.120-tegra", _NVHOST),
    "orin": Board("NVIDIA Jetson AGX Orin Developer Kit", "tegra234", "36.4.3", "5.15.148-tegra", _NVGPU, "540.4.0"),
    "thor": Board("NVIDIA Jetson AGX Thor Developer Kit", "tegra264", "38.2.1", "6.8.12-tegra", _NVGPU[::2], "580.00"),
}


def jetson(root, name, *, container=False, available_mib=6000):
    """Its PCI bus has NVIDIA's bridge and no GPU. A container that was given nothing sees only the kernel."""
    board = JETSONS[name]
    release, _, revision = board.l4t.partition(".")
    files = {"/proc/meminfo": f"MemTotal: 8000000 kB\nMemAvailable: {available_mib << 10} kB\n"}
    if not container:
        files |= dict.fromkeys(board.nodes, "") | {
            "/proc/device-tree/model": board.model + "\0",
            "/proc/device-tree/compatible": f"nvidia,board\0nvidia,{board.chip}\0",
            "/etc/nv_tegra_release": f"# R{release} (release), REVISION: {revision}, GCID: 29818004, EABI: aarch64\n",
        }
    bus = [("0x10de", "0x060400")]
    return machine(root, pci=bus, module=board.module, container=container, kernel=board.kernel, files=files)
