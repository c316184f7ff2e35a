"""Only settings that act are listed, stored and accepted."""

import jax
import numpy as np
import pytest

import hassle_jax
from hassle_jax import InputError
from hassle_jax.registry.configs import list_settings


@pytest.mark.parametrize(
    ("options", "path", "message"),
    [
        ({}, "agent.gains.door", "tuned has no agent.gains.door. It belongs to paper and fitted"),
        ({"preset": "paper"}, "agent.tiles.share", "It belongs to tuned"),
        ({"agent": "hassle-lstm"}, "agent.graph.impatience", "Unknown setting"),
        ({}, "agent.capability.temperature", "there is one subpolicy"),
        ({}, "agent.graph.district", "agent.graph.levels is 2"),
        ({}, "agent.regions.radius", "not whole numbers"),
        ({}, "agent.high.cooling_steps", "heat"),
        ({"env": "office-aliased"}, "agent.delta", "labels are the HLOs"),
        ({"env": "taxi"}, "agent.split.goals", "regions take"),
        ({"agent": "maxq", "env": "taxi"}, "agent.model.backups", "agent.model.on is off"),
        ({"agent": "maxq", "env": "taxi"}, "agent.cooling_of.refuel", "never calls"),
        ({"settings": {"env.senses": "position"}}, "env.sonar_noise", "position alone"),
        ({"settings": {"env.continuing": True}}, "env.timeout", "env.continuing is on"),
    ],
)
def test_a_setting_without_effect_is_neither_listed_nor_taken(options, path, message):
    o = {"agent": "hassle", "preset": "tuned", "env": "office", "settings": {}} | options
    assert path not in {
        x.path for x in list_settings(o["agent"], o["preset"], o["settings"], o["env"])
    }
    with pytest.raises(InputError, match=message) as refusal:
        hassle_jax.train(**o | {"settings": o["settings"] | {path: 1}})
    assert path in str(refusal.value)


def test_it_comes_into_force_with_the_one_that_it_depends_on():
    listed = list_settings("hassle", "tuned", {"agent.graph.levels": 3, "agent.graph.district": 5})
    assert {x.path: x.value for x in listed}["agent.graph.district"] == 5


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "steps"), [("paper", 20_000), ("tuned", 60_000)])
def test_every_number_that_is_listed_changes_what_is_learned(preset, steps):
    """A sweep changes one at a time. Sizes and switches, which shape the program, are left out."""
    train = hassle_jax.make_train(preset=preset, steps=steps, schedule="nested")
    numbers = {
        path: x
        for path, x in train.config.settings.items()
        if type(x) is float and path.startswith("agent.")
    }
    changed = np.eye(len(numbers) + 1, dtype=bool)[:-1]
    values = {
        path: np.where(
            row, 100 * x if "high.temp" in path or "heat" in path else x / 100 or 0.5, x
        ).astype(np.float32)
        for row, (path, x) in zip(changed, numbers.items(), strict=True)
    }
    state, _ = jax.jit(jax.vmap(lambda x: train(0, x)))(values)
    tables = [x.reshape(len(x), -1) for x in jax.tree.leaves(state.run) if x.size > 50 * len(x)]
    differs = np.any([(x != x[-1]).any(axis=1) for x in tables], axis=0)
    assert [path for path, acts in zip(numbers, differs, strict=False) if not acts] == []


def test_a_sweep_gives_a_setting_to_the_runs_in_which_it_acts(sweep):
    grid = {"preset": ["paper", "tuned"], "agent.capability.temperature": [0.01, 0.1]}
    runs = sweep(grid=grid, steps=500)
    assert [run.config.varied for run in runs] == [
        {"preset": "paper", "agent.capability.temperature": 0.01},
        {"preset": "paper", "agent.capability.temperature": 0.1},
        {"preset": "tuned"},
    ]
    with pytest.raises(InputError, match="there is one subpolicy"):
        sweep(grid=grid | {"preset": ["tuned"]})
