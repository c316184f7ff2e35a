"""Real processes: killed, signalled, on several CPU devices, and joined by `jax.distributed`."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

import hassle_jax
from hassle_jax.run import nested
from helpers import TWO_ROOMS

SWEEP = """
map = "rooms.txt"
seeds = 3
steps = {steps}
eval_every = {half}
eval_steps = 1000
schedule = "{schedule}"
settings = {{ agent.delta = 3, env.goal_reward = 0.1 }}
grid = {{ agent.low.temperature = [0.04, 0.06] }}
"""
pytestmark = pytest.mark.once
STEPS = {"nested": 3_000_000, "lockstep": 40_000}


@pytest.fixture(scope="module", params=["nested"])
def study(request, tmp_path_factory):
    """A folder with a sweep file, and with that sweep done in one go."""
    home, steps = tmp_path_factory.mktemp("study"), STEPS[request.param]
    (home / "rooms.txt").write_text(TWO_ROOMS)
    (home / "s.toml").write_text(SWEEP.format(steps=steps, half=steps // 2, schedule=request.param))
    hassle_jax.sweep(home / "s.toml", out=home / "whole", device="cpu:0", progress=False)
    return home


@pytest.fixture
def start(study, tmp_path):
    children = []

    def start(*options, devices=1, file=study / "s.toml"):
        command = [sys.executable, "-m", "hassle_jax", "sweep", file, "--out", tmp_path]
        children.append(
            subprocess.Popen(
                [*command, "--checkpoint-every", "0.02", *map(str, options)],
                env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu"},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return children[-1]

    # A child inherits an ignored Ctrl-C, as from a shell's background job.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start
    signal.signal(signal.SIGINT, usual)
    for child in children:
        child.kill()
        child.communicate()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def start_two(start, *second, **both):
    options = "--coordinator", free_address(), "--processes", 2
    first = start(*options, "--process-id", 0, **both)
    return first, start(*options, "--process-id", 1, *second, **both)


def await_checkpoint(folder, child, rank=0):
    pattern = f"checkpoints/checkpoint-*-{rank}-*.npz"
    before = set(folder.glob(pattern))
    while not set(folder.glob(pattern)) - before:
        assert child.poll() is None, child.communicate()
        time.sleep(0.005)


def finish(child, status=0):
    output, errors = child.communicate(timeout=300)
    assert child.returncode == status, errors
    assert "Traceback" not in errors
    return output, errors


def assert_whole(study, folder):
    for name in "curves.csv", "evaluation.csv":
        assert (folder / name).read_bytes() == (study / "whole" / name).read_bytes()


@pytest.mark.slow
def test_signals_and_a_second_writer(study, start, tmp_path):
    for number, status in (signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGKILL, -9):
        await_checkpoint(tmp_path, child := start())
        if number == signal.SIGKILL:
            child.send_signal(signal.SIGSTOP)
            with pytest.raises(hassle_jax.InputError, match="Another run is writing"):
                hassle_jax.sweep(study / "s.toml", out=tmp_path)
        child.send_signal(number)
        assert ("Stopped, and saved" in finish(child, status)[1]) == (number != signal.SIGKILL)
    assert "Resuming" in finish(start("--cores", 1, devices=3))[1]
    assert_whole(study, tmp_path)


def test_ctrl_c_saves_although_it_has_ended_the_reader_of_the_log(start, tmp_path):
    await_checkpoint(tmp_path, child := start("--steps", "1000M", "--eval-every", "500M"))
    child.stderr.close()
    child.send_signal(signal.SIGINT)
    assert child.wait(timeout=300) == 130


@pytest.mark.slow
def test_two_processes_stop_together_and_finish_what_one_began(study, start, tmp_path):
    await_checkpoint(tmp_path, alone := start())
    alone.kill()
    finish(alone, -9)
    first, second = start_two(start)
    await_checkpoint(tmp_path, second, rank=1)
    second.send_signal(signal.SIGTERM)
    assert "Stopped, and saved" in finish(first, 130)[1]
    finish(second, 143)
    outputs = [finish(child)[0] for child in start_two(start)]
    assert ["IQM" in text for text in outputs] == [True, False]
    assert json.loads((tmp_path / "run.json").read_text())["processes"] == 2
    assert_whole(study, tmp_path)


def test_a_process_with_nothing_to_do_passes_a_signal_on(study, start, tmp_path):
    (study / "one.toml").write_text("seeds = 1\nsteps = 1e11")
    busy, idle = start_two(start, file=study / "one.toml")
    await_checkpoint(tmp_path, busy)
    idle.terminate()
    assert "Stopped, and saved" in finish(busy, 130)[1]
    finish(idle, 143)


def test_processes_with_different_commands_all_say_so(start):
    for child in start_two(start, "--seeds", 9):
        assert "were given different runs" in finish(child, 2)[1]


def test_bad_input_in_one_process_ends_the_other(start):
    first, second = start_two(start, "--seeds", 0)
    assert "Process 1 has ended early" in finish(first, 1)[1]
    assert "seeds = 0" in finish(second, 2)[1]


JOINED_BY_THE_USER = """
import sys, time, jax
from hassle_jax.run.processes import Processes

address, rank = sys.argv[1], int(sys.argv[2])
jax.distributed.initialize(address, 3, rank, coordinator_bind_address=address)
group = Processes()
assert group.all(lambda: 10 * rank) == [0, 10, 20]
assert not group.halted
group.all(lambda: None)
if rank == 2:
    group.halt()
while not group.halted:
    time.sleep(0.01)
assert group.leader(lambda: rank + 5) == 5
if rank < 2:
    try:
        group.all(lambda: None)
    except OSError as error:
        print(error)
"""


def test_processes_that_a_user_has_joined_hear_of_a_stop_and_of_an_early_end():
    command = [sys.executable, "-c", JOINED_BY_THE_USER, free_address()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
    children = [subprocess.Popen([*command, str(x)], env=on_cpu, **pipes) for x in range(3)]
    try:
        outputs = [finish(child)[0] for child in children]
    finally:
        for child in children:
            child.kill()
    assert ["Process 2 has ended early" in x for x in outputs] == [True, True, False]


@pytest.mark.parametrize("study", ["lockstep"], indirect=True)
@pytest.mark.slow
def test_lockstep_resumes_on_another_number_of_devices(study, start, tmp_path):
    await_checkpoint(tmp_path, child := start(devices=2))
    child.kill()
    finish(child, -9)
    finish(start(devices=4))
    assert json.loads((tmp_path / "run.json").read_text())["devices"] == ["cpu"] * 4
    assert_whole(study, tmp_path)


HANGING = """
import os, jax, jax.numpy as jnp

class Hang:
    actions = 2

    def reset(self, key):
        return jnp.int32(0), jnp.int32(0)

    def step(self, x, action, key):
        stuck = x > int(os.environ["AFTER"])
        seen = jax.lax.while_loop(lambda y: (y >= 0) & stuck, lambda y: (y + 1) % 7, action)
        return x + 1, seen, 1.0, False

print("imported", flush=True)
"""


@pytest.mark.parametrize("training", [False, True], ids=["in the first walk", "in training"])
def test_ctrl_c_ends_a_step_that_hangs(start, tmp_path, tmp_path_factory, monkeypatch, training):
    home = tmp_path_factory.mktemp("hang")
    (home / "hang.py").write_text(HANGING)
    (home / "s.toml").write_text('agent = "linear"\nenv = "hang.py:Hang"\nseeds = 1')
    monkeypatch.setenv("AFTER", str(nested.SPAN + 10 if training else 10))
    child = start("--checkpoint-every", 1e-9, file=home / "s.toml")
    assert child.stdout.readline() == "imported\n"
    if training:
        await_checkpoint(tmp_path, child)
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
    time.sleep(2)
    child.send_signal(signal.SIGINT)
    assert ("second Ctrl-C" in finish(child, 130)[1]) == training


def test_ctrl_c_is_not_swallowed_by_the_garbage_collector():
    script = """if True:
        import gc, signal
        from hassle_jax.training.signals import quit_on_interrupt
        signal.signal(signal.SIGINT, signal.default_int_handler)
        quit_on_interrupt()
        gc.callbacks.append(lambda *_: signal.raise_signal(signal.SIGINT))
        gc.collect()
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_second_command_compiles_nothing(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    del environment["JAX_COMPILATION_CACHE_DIR"]
    script = """if True:
        import jax, hassle_jax
        jax.monitoring.register_event_listener(lambda event, **_: print(event))
        hassle_jax.train("linear", steps=10, progress=False)
        assert jax.config.jax_compilation_cache_dir is None
    """
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        for _ in range(2)
    )
    assert (first.count("cache_misses"), first.count("cache_hits")) == (2, 0)
    assert (second.count("cache_misses"), second.count("cache_hits")) == (0, 2)
