"""Work stays on the chosen device, so that a CPU's job claims nothing of an accelerator."""

import os
import re
import subprocess
import sys

import pytest

SCRIPT = """
import sys
import jax, numpy as np
import hassle_jax
from envs_jax.sensing import examples, parse_pomdp
from hassle_jax.sensing.comdp import rollouts

def done(name):
    print(f"FINISHED {name}", file=sys.stderr, flush=True)

rollouts.SMALL = 0  # so that both ways of tracking run
found = hassle_jax.plan(parse_pomdp(examples.skier()), "mdp", episodes=2, device="cpu:1")
repr(found), found.act(found.model.start)
done("plan")

few = {"explore.rounds": 1, "explore.episodes": 4, "fitter.steps": 2}
repr(hassle_jax.fit_values("mountain-car", "network", settings=few, device="cpu:1"))
done("fit_values")

options = {"steps": 10, "device": "cpu:1", "progress": False}
hassle_jax.evaluate(hassle_jax.train("linear", **options), **options)
hassle_jax.sweep({"agent": "q", "env": "taxi", "schedule": "lockstep"}, **options)
done("training")
assert {x.device.id for x in jax.live_arrays() if x.committed} <= {1}

from envs_jax.hosted import Hosted

with jax.default_device(jax.devices()[1]):
    Hosted(jax.numpy.negative).call(0, np.ones(2))
done("Hosted")
"""


@pytest.mark.slow
def test_nothing_lands_on_another_device():
    two = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu", "XLA_FLAGS": ""}
    # Every array on a device is made by a transfer or by a compiled program. JAX can log both.
    logs = {"JAX_TRANSFER_GUARD": "log_explicit", "JAX_LOGGING_LEVEL": "DEBUG"}
    command = [sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, env=two | logs, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    logged = re.split(r"FINISHED (\w+)", done.stderr)
    stages = dict(zip(logged[1::2], logged[::2], strict=False))
    for name, device in {"plan": "1", "fit_values": "1", "training": "1", "Hosted": "0"}.items():
        for event in "dst_sharding=", "device_assignment=":
            lines = "".join(re.findall(f"{event}.*", stages[name]))
            assert set(re.findall(r"CpuDevice\(id=(\d)", lines)) == {device}, (name, event)
