"""The NVIDIA driver's lines in the kernel log, where we may read it."""

import os
import re
import sys
import time
from typing import Any, Dict, Iterator, List, Optional

_MAX_LINES = 80
_MAX_READS = 200000
_RECORD = re.compile(r"^\d+,\d+,(\d+),[^;]*;((?:NVRM: |nvidia-nvswitch\d+: SXid ).*)", re.MULTILINE)
# One Xid of one card. A fatal line is followed by others with the same number, which must not replace it.
_XID = re.compile(r"Xid \([^)]*\): \d+(?:,.{0,80}? Fatal\b|, Fatal\b)?")
_WEIGHTY = re.compile(r"Xid \(|InitAdapter|init_adapter|NVRM: loading|RESET_REQUIRED")
_NUMBERS = re.compile(r"pid=\S+|name=\S+|0x[0-9a-f]+|\b[0-9a-f]{8}\b")


def driver_lines() -> Optional[List[Dict[str, Any]]]:
    """The latest of each kind of line, oldest first, with its age. None if the log is closed to us."""
    try:
        records = "".join(_records())
    except OSError:
        return None
    now = time.monotonic()  # like the log's own clock, it counts from boot and stops during a suspend
    latest: Dict[str, Dict[str, Any]] = {}
    for microseconds, text in _RECORD.findall(records):
        text = " ".join(text.replace("\\x0a", " ").split())[:600]
        xid = _XID.search(text)
        kind = _NUMBERS.sub("", xid.group() if xid else text)
        latest.pop(kind, None)
        latest[kind] = {"text": text, "age_seconds": max(0, int(now - int(microseconds) / 1e6))}
    # A failed card floods the log with other lines, which must not push out the Xid that came first.
    kept = sorted(latest, key=lambda kind: bool(_WEIGHTY.search(kind)))[-_MAX_LINES:]
    return [line for kind, line in latest.items() if kind in kept]


def _records() -> Iterator[str]:
    if sys.platform == "win32":
        return
    descriptor = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    try:
        for _ in range(_MAX_READS):
            try:
                record = os.read(descriptor, 8192)
            except BrokenPipeError:  # overwritten while we read
                continue
            except OSError:  # the end
                return
            if not record:
                return
            yield record.decode("utf-8", "replace")
    finally:
        os.close(descriptor)
