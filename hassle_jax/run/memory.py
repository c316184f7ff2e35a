"""How much memory this process may use."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_memory() -> int:
    """In bytes. A container or a cluster's job often gets only a part of the machine's."""
    return min([psutil.virtual_memory().total, *_cgroup_limits(), *_slurm_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's group and of all groups above it, in either version of cgroups."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        group, name = Path(path.lstrip("/")), "limit_in_bytes" if controllers else "max"
        for above in group, *group.parents:
            file = CGROUPS / controllers / above / f"memory.{name}"
            if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdigit():
                yield int(limit)


def _slurm_limits() -> Iterator[int]:
    """SLURM counts in MiB, and 0 stands for all of the node."""
    names = "MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"
    per_node, per_cpu, cpus = (int(os.environ.get(f"SLURM_{name}") or 0) for name in names)
    if limit := per_node or per_cpu * cpus:
        yield limit * 2**20
