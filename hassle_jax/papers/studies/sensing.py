"""The measures and figures of `reproduce sensing`."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np

from envs_jax.sensing import examples, parse_pomdp, synthetic_wafers
from envs_jax.sensing.diagnosis import Problem
from envs_jax.sensing.units import pump, random_unit
from hassle_jax.analysis.statistics import mean, median
from hassle_jax.papers import sensing_figures as figures
from hassle_jax.papers.studies import Results, certain
from hassle_jax.sensing.comdp.planning import plan
from hassle_jax.sensing.comdp.values import METHODS
from hassle_jax.sensing.diagnosis import exact
from hassle_jax.sensing.diagnosis.rbf import Basis
from hassle_jax.sensing.diagnosis.strategies import Solver, troubleshoot
from hassle_jax.sensing.wafer import pictures as wafer_maps
from hassle_jax.sensing.wafer.inspecting import screen_wafers

PRICES = [0.0, 1, 3, 5, 7, 9, 11, 13, 16, 20]
CHEAP, MIDDLING, PROHIBITIVE = 1, 7, 20
SIDE, EPISODES = 16, 256
SHARES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1]  # of the states, as centres


def run(seeds: range, device: str, cores: int | None, progress: bool) -> Iterator[Results]:
    planner = partial(plan, seed=seeds[0], device=device, cores=cores, progress=False)
    yield _skier(planner)
    yield _policies(planner, seeds)
    yield _diagnosis(Solver.choose(None, seeds[0], device, cores, False), seeds)
    yield _wafers(seeds)


def _skier(planner: partial) -> Results:
    models = {price: parse_pomdp(examples.skier(price)) for price in PRICES}
    plans = {name: {x: planner(models[x], name) for x in PRICES} for name in METHODS}

    def gain(first: str, second: str, price: float) -> np.ndarray:
        return plans[first][price].returns - plans[second][price].returns

    returns = {
        name: np.stack([x.returns for x in each.values()], 1) for name, each in plans.items()
    }
    measures = {
        "mdp_looks": certain(max(x.looks for x in plans["mdp"].values())),
        "even_over_mdp": mean(gain("even", "mdp", CHEAP)),
        "chain_over_even": mean(gain("chain", "even", MIDDLING)),
        "even_over_chain": mean(gain("even", "chain", PROHIBITIVE)),
    }
    bounds = {name: [x.bound for x in plans[name].values()] for name in ("mdp", "even")}
    table = [["Price of a look", *figures.METHODS.values()]] + [
        [f"{price:g}", *(f"{x[:, i].mean():.1f}" for x in returns.values())]
        for i, price in enumerate(PRICES)
    ]
    return Results(measures, "skier", figures.skier(PRICES, returns, bounds), table)


def _policies(planner: partial, seeds: range) -> Results:
    models = [parse_pomdp(examples.terrain(SIDE, seed)) for seed in seeds]
    plans = {name: [planner(x, name, episodes=EPISODES) for x in models] for name in METHODS}
    earned = {name: np.array([x.returns.mean() for x in each]) for name, each in plans.items()}
    loose, tight = (np.array([x.bound for x in plans[name]]) for name in ("mdp", "even"))
    tiger = [planner(examples.tiger(), name) for name in ("even", "mdp")]
    gains = [
        mean(a.returns - b.returns)
        for a, b in [tiger, *zip(plans["even"], plans["mdp"], strict=True)]
    ]
    closed = {x: (earned[x] - earned["mdp"]) / (tight - earned["mdp"]) for x in ("even", "chain")}
    measures = {
        "under_bound": certain(np.mean([x <= tight for x in earned.values()])),
        "tighter": certain(np.mean(tight <= loose)),
        "least_gain": min(gains, key=lambda x: float(x.value)),
        "even_closes": median(closed["even"]),
        "chain_closes": median(closed["chain"]),
    }
    table = [["", *figures.METHODS.values(), "Even-MDP bound", "QMDP bound"]]
    table += [["Terrains, mean", *(f"{x.mean():.1f}" for x in (*earned.values(), tight, loose))]]
    even, mdp = tiger
    table += [
        [
            "Tiger",
            f"{mdp.returns.mean():.1f}",
            f"{even.returns.mean():.1f}",
            "",
            f"{even.bound:.1f}",
            f"{mdp.bound:.1f}",
        ]
    ]
    return Results(measures, "terrains", figures.terrains(earned, tight), table)


def _diagnosis(solver: Solver, seeds: range) -> Results:
    problems = [random_unit(seed).problem for seed in seeds]
    costs = {
        name: np.array(list(map(exact.expected_cost, problems, solver.policies(name, problems))))
        for name in ("exact", "rbf", "greedy")
    }
    excess = {name: costs[name] / costs["exact"] - 1 for name in ("rbf", "greedy")}
    errors = np.array([_fit_errors(random_unit(seed, tests=4).problem) for seed in seeds])
    repaired, as_found = (troubleshoot(pump(x), "exact").expected_cost() for x in (True, False))
    measures = {
        "fit_error": certain(errors[:, -1].max()),
        "rbf_mean": mean(excess["rbf"]),
        "rbf_worst": certain(excess["rbf"].max()),
        "repair_saves": certain(1 - repaired / as_found),
    }
    table = [["Cost over the exact one", "Mean", "Worst"]]
    table += [[name, f"{x.mean():.1%}", f"{x.max():.1%}"] for name, x in excess.items()]
    return Results(measures, "diagnosis", figures.diagnosis(excess, SHARES, errors), table)


def _fit_errors(problem: Problem) -> list[float]:
    """The largest error of a least-squares fit to Q*, over the cost of testing nothing."""
    view, costs = exact.optimal_costs(problem)
    order, errors = np.random.default_rng(0).permutation(len(costs)), []
    basis = Basis.at(view.done[order], view.belief[order], 1)
    hamming, kl = jax.jit(jax.vmap(Basis.distances, (None, 0)))(basis, view)
    phi = np.exp(-np.float64(hamming) - 50 * np.float64(kl))
    for share in SHARES:
        misses = [np.zeros(1)]
        for useful, cost in zip(view.useful.T, costs.T, strict=True):
            features = phi[useful, : round(share * len(order))]
            misses.append(features @ np.linalg.lstsq(features, cost[useful])[0] - cost[useful])
        errors.append(float(np.abs(np.concatenate(misses)).max() / view.risk[0]))
    return errors


def _wafers(seeds: range) -> Results:
    lots = [screen_wafers(synthetic_wafers(seed=seed), seed=seed) for seed in seeds]
    measures = {
        f"over_{x}": mean(np.array([lot.gain(x).value for lot in lots])) for x in ("all", "none")
    }
    table = [["Testing", "Profit per wafer", "Dice tested"]]
    for name in lots[0].handled:
        each = [lot.figures()["per_wafer"][name] for lot in lots]
        table += [
            [name, *(f"{np.mean([x[key] for x in each]):,.1f}" for key in ("profit", "tested"))]
        ]
    figure = wafer_maps.figure(lots[0].model, lots[0].held_out, lots[0].handled["selective"])
    return Results(measures, "wafers", figure, table)
