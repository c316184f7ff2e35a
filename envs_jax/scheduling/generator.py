"""Random projects, along the three axes by which PSPLIB's sets vary."""

import numpy as np

from envs_jax.scheduling.project import Project

RESOURCES = 4


def random_project(
    seed: int,
    jobs: int = 30,
    *,
    links: float | None = None,
    factor: float | None = None,
    strength: float | None = None,
) -> Project:
    """`jobs` of 1 to 10 steps between a source and a sink. What is left out is drawn.

    Args:
        links: Precedences per job, none of them implied by others.
        factor: The share of the four resources that a job needs.
        strength: A capacity, from 0, the largest demand, to 1, the critical-path schedule's peak.
    """
    rng = np.random.default_rng([seed, jobs])
    drawn = rng.uniform(1.5, 2.1), rng.uniform(0.25, 1), rng.uniform(0.1, 0.5)
    links, factor, strength = (
        b if a is None else a for a, b in zip((links, factor, strength), drawn, strict=True)
    )
    durations = np.pad(rng.integers(1, 11, jobs), 1)
    needs = 1 + rng.binomial(RESOURCES - 1, max(factor * RESOURCES - 1, 0) / (RESOURCES - 1), jobs)
    needed = rng.permuted(np.arange(RESOURCES) < needs[:, None], axis=1)
    demands = np.pad(needed * rng.integers(1, 11, needed.shape), [(1, 1), (0, 0)])
    successors, least = _network(rng, jobs, links), demands.max(axis=0)
    loose = Project(durations, demands, least, successors)
    peak = loose.use(loose.earliest)[1].max(axis=0)
    capacities = least + np.round(strength * (peak - least))
    return Project(durations, demands, capacities, successors, f"generated-{jobs}-{seed}")


def _network(rng: np.random.Generator, jobs: int, links: float) -> list[list[int]]:
    """Three jobs open the project and three close it. Few have over three links to a side."""
    link, reach = np.zeros((jobs, jobs), bool), np.eye(jobs, dtype=bool)
    index = np.arange(jobs)

    def join(first: np.ndarray, second: np.ndarray) -> None:
        first = first[first < jobs - 3]
        pairs = [(i, j) for i in first for j in second if j > max(i, 2)]
        rng.shuffle(pairs)
        for i, j in sorted(pairs, key=lambda x: max(link[x[0]].sum(), link[:, x[1]].sum()) >= 3):
            before, after = np.ix_(reach[:, i], reach[j])
            if not reach[i, j] and not link[before, after].any():
                link[i, j] = reach[before, after] = True
                return

    for job in index:
        join(index, index[job : job + 1])
    for job in np.flatnonzero(~link.any(axis=1))[::-1]:
        join(index[job : job + 1], index)
    for _ in range(10 * jobs):
        if link.sum() + 6 < links * (jobs + 2):
            join(*rng.integers(jobs, size=(2, 3)))
    inner = [(np.flatnonzero(row) + 1).tolist() or [jobs + 1] for row in link]
    return [(index[~link.any(axis=0)] + 1).tolist(), *inner, []]
