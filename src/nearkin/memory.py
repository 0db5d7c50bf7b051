"""How much memory this process may use."""

import functools
import math
import os
from contextlib import suppress
from pathlib import Path


@functools.cache
def memory_limit(root: Path = Path("/")) -> float:
    """The bytes of the machine or its container. Windows refuses for itself what it cannot hold."""
    limits, groups = [math.inf], ["0::/", "0:memory:/"]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        groups += (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, path in (line.split(":", 2) for line in groups):
        if controllers in ("", "memory"):  # version 2, and version 1
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents):  # each ancestor's limit holds too
                with suppress(OSError, ValueError):
                    file = root / "sys/fs/cgroup" / controllers / folder / name
                    limits.append(int(file.read_text()))
    return min(limits)
