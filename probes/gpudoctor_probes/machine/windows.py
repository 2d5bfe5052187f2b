"""A Windows host."""

import ctypes
import os
import sys
import winreg
from typing import Dict, List, Optional, Tuple

from gpudoctor_probes.machine.pci import device_from_windows_ids, summarise_bus
from gpudoctor_probes.supervision.journal import Journal

assert sys.platform == "win32"

_PRESENT_UNDER_ENUMERATOR = 0x101
_ALL_PROCESSES = 2
_NO_BATTERY, _UNKNOWN = 128, 255
_SHELLS = {"cmd.exe": "cmd", "powershell.exe": "powershell", "pwsh.exe": "powershell", "bash.exe": "posix"}


class _ProcessEntry(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_uint32) for name in ("size", "usage", "pid")),
        ("heap", ctypes.c_size_t),
        *((name, ctypes.c_uint32) for name in ("module", "threads", "parent", "priority", "flags")),
        ("program", ctypes.c_wchar * 260),
    ]


def describe_windows(journal: Journal) -> None:
    version = sys.getwindowsversion()
    name = "11" if version.build >= 22000 else "10" if version.major == 10 else f"{version.major}.{version.minor}"
    journal.note(
        os="windows",
        distribution="Windows " + (name if version.product_type == 1 else "Server"),
        kernel=f"{version.major}.{version.minor}.{version.build}",
        shell=_shell(),
        container="",
        battery=_battery(),
    )
    journal.step("pci")
    journal.note(**summarise_bus([device_from_windows_ids(it, _compatible_ids(it)) for it in _pci_instances()]))


def _battery() -> Optional[bool]:
    status = (ctypes.c_ubyte * 12)()  # SYSTEM_POWER_STATUS, whose second byte is BatteryFlag
    if not ctypes.WinDLL("kernel32").GetSystemPowerStatus(status) or status[1] == _UNKNOWN:
        return None
    return not status[1] & _NO_BATTERY


def _shell() -> str:
    """The nearest shell above us. Only cmd sets PROMPT, but a PowerShell that cmd started inherits it."""
    processes, pid = _processes(), os.getpid()
    while pid in processes:
        pid, program = processes.pop(pid)  # popped, as a reused number can close a loop
        if program in _SHELLS:
            return _SHELLS[program]
    return "cmd" if "PROMPT" in os.environ else "powershell"


def _processes() -> Dict[int, Tuple[int, str]]:
    """Each one's parent and program."""
    kernel = ctypes.WinDLL("kernel32")
    kernel.CreateToolhelp32Snapshot.restype = ctypes.c_void_p
    listing = ctypes.c_void_p(kernel.CreateToolhelp32Snapshot(_ALL_PROCESSES, 0))
    entry, processes = _ProcessEntry(size=ctypes.sizeof(_ProcessEntry)), {}
    more = kernel.Process32FirstW(listing, ctypes.byref(entry))
    while more:
        processes[entry.pid] = (entry.parent, entry.program.lower())
        more = kernel.Process32NextW(listing, ctypes.byref(entry))
    kernel.CloseHandle(listing)
    return processes


def _pci_instances() -> List[str]:
    """Of the devices that are present. The registry also remembers those that once were."""
    manager, size = ctypes.WinDLL("cfgmgr32"), ctypes.c_ulong()
    if manager.CM_Get_Device_ID_List_SizeW(ctypes.byref(size), "PCI", _PRESENT_UNDER_ENUMERATOR):
        return []
    names = ctypes.create_unicode_buffer(size.value + 1)
    if manager.CM_Get_Device_ID_ListW("PCI", names, size, _PRESENT_UNDER_ENUMERATOR):
        return []
    return list(filter(None, ctypes.wstring_at(names, size.value).split("\0")))


def _compatible_ids(instance: str) -> List[str]:
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, "SYSTEM\\CurrentControlSet\\Enum\\" + instance) as key:
            return list(winreg.QueryValueEx(key, "CompatibleIDs")[0] or ())
    except OSError:
        return []
