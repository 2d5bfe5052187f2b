"""Loaded into an examined interpreter through PYTHONPATH, and steered by the JSON in LAB. It runs on Python 3.6.

tree: a folder that stands in for the machine's /sys, /proc, /dev and the like.
gpus: make a real CPU build pass for a CUDA build that sees so many GPUs; with only_gpus_of, that framework alone.
faults: see lab_faults.py.
imports: a file that gets a line for each import of a framework.
"""

import builtins
import json
import os
import pathlib  # noqa: F401  Until Python 3.10 it binds the functions that are replaced below.
import sys

LAB = json.loads(os.environ.get("LAB", "{}"))
FRAMEWORKS = ("torch", "paddle", "mxnet")
REDIRECTED = (
    *("/sys/bus/pci", "/sys/firmware", "/sys/module", "/sys/devices/soc0", "/lib/modules", "/run/"),
    "/sys/class/power_supply",
    *("/proc/driver", "/proc/modules", "/proc/mounts", "/proc/1/", "/proc/device-tree", "/proc/sys/kernel/osrelease"),
    *("/etc/os-release", "/etc/nv_tegra_release", "/etc/group", "/.dockerenv", "/.singularity.d"),
    *("/dev/nv", "/dev/dxg", "/dev/kmsg"),
)


def redirect_files(tree):
    def redirected(function):
        def call(path=".", *arguments, **options):
            if isinstance(path, str) and (path == "/dev" or path.startswith(REDIRECTED)):
                path = tree + path
            return function(path, *arguments, **options)

        return call

    def access(path, mode, real=os.access, **options):
        if str(path).startswith(tree):  # as a user who is neither root nor in its group
            return os.stat(path).st_mode & mode == mode
        return real(path, mode, **options)

    builtins.open, os.access = redirected(open), redirected(access)
    for name in ("open", "listdir", "stat", "readlink"):
        setattr(os, name, redirected(getattr(os, name)))


class AfterImport:
    def find_spec(self, name, path=None, target=None):
        if name not in FRAMEWORKS:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name)
        if spec and spec.has_location:
            execute = spec.loader.exec_module

            def exec_module(module):
                import lab_faults
                import lab_gpus

                if LAB.get("imports"):
                    with open(LAB["imports"], "a") as file:
                        file.write(name + "\n")
                faults = [fault for fault in LAB.get("faults", ()) if fault.get("framework", name) == name]
                lab_faults.before_import(faults)
                execute(module)
                if LAB.get("gpus") and LAB.get("only_gpus_of", name) == name:
                    getattr(lab_gpus, "pretend_" + name)(module, LAB["gpus"])
                lab_faults.inject(module, faults)

            spec.loader.exec_module = exec_module
        return spec


if LAB.get("tree"):
    redirect_files(LAB["tree"])
if LAB.keys() - {"tree"}:
    sys.meta_path.insert(0, AfterImport())
