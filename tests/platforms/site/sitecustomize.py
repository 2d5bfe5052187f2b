"""The lab's own sitecustomize, with more of a machine to stand in for. LAB may also hold:

processor: what `uname -m` says.
shm_mib: the size of /dev/shm.
uptime: the seconds since boot.
node_errors: the errno that opening a device node gives, by its path.
"""

import json
import os
import sys
import time
import types

SITE = os.path.join(os.path.dirname(__file__), "..", "..", "lab", "site")
LAB = json.loads(os.environ["LAB"])


def load_lab():
    sys.path.append(SITE)
    lab = sys.modules["lab_site"] = types.ModuleType("lab_site")
    with open(os.path.join(SITE, "sitecustomize.py")) as file:
        exec(compile(file.read(), file.name, "exec"), vars(lab))
    lab.REDIRECTED += ("/dev/dri", "/proc/meminfo")


def assign_groups(owners, stat):
    def owned(path, **options):
        status = stat(path, **options)
        return os.stat_result((*status[:5], owners[path], *status[6:])) if path in owners else status

    os.stat = owned


load_lab()
if os.path.exists(LAB["tree"] + "/owners.json"):
    with open(LAB["tree"] + "/owners.json") as owners:
        assign_groups(json.load(owners), os.stat)
if "processor" in LAB:
    uname = os.uname_result((*os.uname()[:4], LAB["processor"]))
    os.uname = lambda: uname
if "uptime" in LAB:
    monotonic = time.monotonic
    shift = LAB["uptime"] - monotonic()
    time.monotonic = lambda: monotonic() + shift
if "node_errors" in LAB:

    def open_node(path, *arguments, real=os.open, **options):
        if path in LAB["node_errors"]:
            raise OSError(LAB["node_errors"][path], os.strerror(LAB["node_errors"][path]))
        return real(path, *arguments, **options)

    os.open = open_node
os.statvfs = lambda _path: types.SimpleNamespace(f_frsize=1 << 20, f_blocks=LAB.get("shm_mib", 8192))
