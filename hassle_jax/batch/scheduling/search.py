"""Episodes of repair, over and over. Each keeps one end of a good schedule and repairs the rest."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._xla.arrays import read, select
from envs_jax._xla.compiling import after_reading, as_one_function
from envs_jax._xla.devices import host
from envs_jax.scheduling.jobs import NEVER, all_starts, padded_shape
from envs_jax.scheduling.packing import pack
from envs_jax.scheduling.project import Project
from envs_jax.scheduling.repair import Repairs, RepairState, first_overload
from hassle_jax.batch.scheduling.policies import Annealing, Episode, RepairPolicy
from hassle_jax.common.progress import progress_bar
from hassle_jax.run.randomness import uniforms

CHAINS = 4  # fixed, so that the result does not depend on the cores
WORK_PER_CALL = 2**22  # of one compiled call: repairs, times jobs, times resources
ACCEPTANCE_TEMPERATURE = 0.02  # of the Metropolis rule for a worse schedule, in mean durations
MAX_KEPT = 0.85  # of the makespan
EPISODE, REPAIR = range(2)  # streams of noise, whose steps are repairs


class Chain(NamedTuple):
    current: Array  # i32[jobs], feasible starts after the first episode
    best: Array
    makespan: Array  # i32[], of the best
    repairs: Array  # i32[]
    seed: Array  # u32[]


class Limits(NamedTuple):
    pause: Array  # i32[], no episode begins after this many repairs
    repairs: Array  # i32[], here an episode is cut short
    bound: Array  # i32[], no makespan is lower


class SearchResult(NamedTuple):
    starts: np.ndarray
    repairs: int
    makespan: int
    optimal: bool  # it meets the lower bound


def default_repairs(project: Project, policy: RepairPolicy) -> int:
    """About a second's worth of one core for 30 jobs, and four for 120 or more."""
    resources, jobs = padded_shape(project)
    cost = resources * jobs * (1 + jobs // 12 if isinstance(policy, Annealing) else 1)
    return min(12_500 * jobs, 2**13 * 100_000 // cost)


def search_for(
    seconds: float, max_repairs: int, attempt: Callable[[int], SearchResult]
) -> SearchResult:
    """Compiled code cannot read a clock. So ever longer searches time it, and the last fills up."""
    best, repairs = attempt(1), 1  # this one compiles
    end, used = perf_counter() + seconds, 1
    while not best.optimal and (repairs := min(repairs, max_repairs - used)) > 0:
        began, found = perf_counter(), attempt(repairs)
        best, used = min(best, found, key=lambda x: x.makespan), used + found.repairs
        if (ratio := (end - perf_counter()) / (perf_counter() - began)) < 1:
            break
        repairs = int(repairs * min(ratio, 8))
    return best._replace(repairs=used)


def search(
    project: Project, policy: RepairPolicy, repairs: int, seed: int, cores: int, progress: bool
) -> SearchResult:
    """Stops early at the lower bound."""
    problem, bound = Repairs.of(project), project.lower_bound - project.release
    head = problem.jobs.head
    count = min(CHAINS, 1 + 8 * repairs // len(head) ** 2)  # each needs time for some episodes
    each, seeds = repairs // count, np.random.SeedSequence(seed).generate_state(count)
    chains = [Chain._make([head, head, np.int32(NEVER), np.int32(0), x]) for x in seeds]
    shared = jax.device_put((problem, policy), host())
    advance = _advance.lower(*shared, chains[0], Limits(*np.zeros(3, np.int32))).compile()
    stride = WORK_PER_CALL // problem.jobs.demand.size
    bar = progress_bar(
        total=repairs, unit=" repairs", unit_scale=True, delay=2, leave=False, disable=not progress
    )
    with bar, ThreadPoolExecutor(cores) as pool:
        for pause in range(stride, each + stride, stride):
            limits = [Limits._make(map(np.int32, [min(pause, each), each, bound]))] * count
            chains = list(pool.map(lambda *x: jax.device_get(advance(*shared, *x)), chains, limits))
            leader = min(chains, key=lambda x: x.makespan)
            used = sum(int(x.repairs) for x in chains)
            bar.update(used - bar.n)
            if leader.makespan <= bound:
                break
    starts = all_starts(project, np.asarray(_packed(shared[0].jobs, leader.best)))
    makespan = project.makespan(starts)
    return SearchResult(starts, used, makespan, makespan == project.lower_bound)


def _compiled(function: Callable[..., Any]) -> Any:
    """XLA would sum a vector of over 32 numbers in a tree, which nearly doubles the time."""
    options = {"xla_disable_hlo_passes": "tree_reduction_rewriter"}
    return jax.jit(as_one_function(function), compiler_options=options)


_packed = _compiled(pack)


@_compiled
def _advance(problem: Repairs, policy: RepairPolicy, chain: Chain, limits: Limits) -> Chain:
    pause = after_reading((problem, policy, chain, limits), limits.pause)
    return lax.while_loop(
        lambda x: (x.repairs < pause) & (x.makespan > limits.bound),
        lambda x: _episode(problem, policy, x, limits.repairs),
        chain,
    )


def _episode(problem: Repairs, policy: RepairPolicy, chain: Chain, max_repairs: Array) -> Chain:
    first = chain.repairs == 0
    side, share, noise_scale, acceptance = uniforms(chain.seed, EPISODE, chain.repairs, 4)
    backwards = side < 0.5
    view = select(backwards, problem.mirror(), problem)
    jobs, length = view.jobs, problem.jobs.makespan(chain.current)
    kept = pack(jobs, select(backwards, jobs.mirror(chain.current), chain.current))
    cut = jnp.int32(~first * MAX_KEPT * share * length)

    def release(job: Array, start: Array) -> Array:
        return jobs.shift(start, job, jnp.minimum(read(kept, job), cut))

    start = lax.fori_loop(jnp.int32(0), jobs.size, release, jobs.head)
    episode = Episode(~first * noise_scale, chain.repairs / max_repairs)

    def repair(carry: tuple[RepairState, Array]) -> tuple[RepairState, Array]:
        x, repairs = carry
        noise = uniforms(chain.seed, REPAIR, repairs, len(x.start))
        return policy.repair(jobs, x, noise, episode), repairs + 1

    x, repairs = lax.while_loop(
        lambda y: (y[0].time < NEVER) & (y[1] < max_repairs),
        repair,
        (first_overload(jobs, start, cut), chain.repairs),
    )
    found = view.finish(x)
    found, makespan = select(backwards, found, jobs.mirror(found)), jobs.makespan(found)
    taken = first | (makespan - length <= -ACCEPTANCE_TEMPERATURE * jobs.unit * jnp.log(acceptance))
    return Chain(
        select(taken, found, chain.current),
        select(makespan < chain.makespan, found, chain.best),
        jnp.minimum(makespan, chain.makespan),
        # Packing takes time too, so an episode with hardly any repair is charged for it.
        jnp.clip(repairs, chain.repairs + 1 + jobs.size // 8, max_repairs),
        chain.seed,
    )
