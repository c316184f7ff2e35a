"""Work stays on the chosen device, so that a CPU's job claims nothing of an accelerator."""

import os
import subprocess
import sys

import pytest

# Every array on a device is made by a transfer or by a compiled program. Both are watched.
SCRIPT = """
import jax, numpy as np
from jax._src import compiler
from jax._src.interpreters import pxla

used = set()

def watch(module, name, find):
    real = getattr(module, name)
    def watched(*arguments, **options):
        used.update(x.id for x in find(*arguments, **options))
        return real(*arguments, **options)
    setattr(module, name, watched)

listed = lambda *arguments: next(x for x in arguments if type(x).__name__ == "DeviceList")
watch(compiler, "compile_or_get_cached", listed)
watch(pxla, "batched_device_put", lambda _, __, ___, devices, *a, **k: devices)

import hassle_jax
from envs_jax.sensing import examples, parse_pomdp
from hassle_jax.sensing.comdp import rollouts

def check(name, device):
    assert used == {device}, (name, used)
    used.clear()

rollouts.SMALL = 0  # so that both ways of tracking run
found = hassle_jax.plan(parse_pomdp(examples.skier()), "mdp", episodes=2, device="cpu:1")
repr(found), found.act(found.model.start)
check("plan", 1)

few = {"explore.rounds": 1, "explore.episodes": 4, "fitter.steps": 2}
repr(hassle_jax.fit_values("mountain-car", "network", settings=few, device="cpu:1"))
check("fit_values", 1)

options = {"steps": 10, "device": "cpu:1", "progress": False}
hassle_jax.evaluate(hassle_jax.train("linear", **options), **options)
hassle_jax.sweep({"agent": "q", "env": "taxi", "schedule": "lockstep"}, **options)
check("training", 1)
assert {x.device.id for x in jax.live_arrays() if x.committed} <= {1}

from envs_jax.hosted import Hosted

with jax.default_device(jax.devices()[1]):
    Hosted(jax.numpy.negative).call(0, np.ones(2))
check("Hosted", 0)
"""


@pytest.mark.once
def test_nothing_lands_on_another_device():
    two = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu", "XLA_FLAGS": ""}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=two, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
