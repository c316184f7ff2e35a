"""Whether a schedule is feasible. It shares no code with the solver, on purpose."""

from collections.abc import Sequence
from typing import Any


def violations(project: Any, starts: Sequence[int]) -> list[str]:
    """What is wrong with a start time for each job of a `Project`; nothing if it is feasible."""
    durations = [int(x) for x in project.durations]
    if len(starts) != len(durations):
        return [f"There are {len(starts)} starts for {len(durations)} jobs."]
    found = []
    for job, start in enumerate(starts):
        if not start >= project.release:
            found.append(f"Job {job + 1} starts at {start}, not at {project.release} or later.")
        found += [
            f"Job {later + 1} starts at {starts[later]}, before job {job + 1} has ended."
            for later in project.successors[job]
            if starts[later] < start + durations[job]
        ]
    for resource, capacity in enumerate(project.capacities):
        changes = []
        for start, duration, demands in zip(starts, durations, project.demands, strict=True):
            changes += [(start, demands[resource]), (start + duration, -demands[resource])]
        use = 0
        for time, change in sorted(changes):  # at one time, what ends comes before what starts
            use += change
            if use > capacity:
                found.append(f"Resource {resource + 1} is over its capacity at time {time}.")
                break
    return found
