"""Cards that are bound to the driver and that NVML does not list. Their nodes tell dead ones from hidden ones."""

import errno
import os
import re
from typing import List

from gpudoctor_probes.machine.files import read
from gpudoctor_probes.supervision.journal import Journal

# The driver starts a card when its node is opened, and gives EIO if it cannot. A cgroup gives EPERM before that.
_MEANINGS = {errno.EIO: "fails", errno.EPERM: "closed", errno.EACCES: "closed", errno.ENOENT: "closed"}


def probe_nodes(journal: Journal, addresses: List[str]) -> None:
    """Notes what became of opening each card, under its address."""
    for address in addresses:
        journal.step(address)
        information = read(f"/proc/driver/nvidia/gpus/{address}/information") or ""
        minor = re.search(r"Device Minor:\s*(\d+)", information)
        if re.search(r"(?:Excluded|Blacklisted):\s*Yes", information):
            journal.note(**{address: "closed"})
        elif minor:
            try:
                os.close(os.open("/dev/nvidia" + minor.group(1), os.O_RDWR))
                journal.note(**{address: "opens"})
            except OSError as error:
                journal.note(**{address: _MEANINGS.get(error.errno or 0)})
