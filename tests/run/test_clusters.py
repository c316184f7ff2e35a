"""What only a cluster or a GPU would show, with stand-ins for them."""

import socket
from types import SimpleNamespace

import jax
import pytest

import hassle_jax
from hassle_jax import InputError
from hassle_jax.run import memory, messages, processes
from hassle_jax.run.placement import Placement, _note
from hassle_jax.store import checkpoints, finished, sharing
from hassle_jax.training.session import Training
from helpers import assert_same_run
from toys import Line, Q

GIB = 2**30


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=64 * GIB))
    for name in "MEM_PER_NODE", "MEM_PER_CPU":
        monkeypatch.delenv(f"SLURM_{name}", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("files", "variables", "gib"),
    [
        ({}, {}, 64),
        ({"cgroup": "0::/a/b", "a/b/memory.max": "max", "a/memory.max": 3 * GIB}, {}, 3),
        ({"cgroup": "0::/", "memory.max": 2 * GIB}, {}, 2),
        ({"cgroup": "5:cpu:/\n4:memory:/job", "memory/job/memory.limit_in_bytes": GIB}, {}, 1),
        ({"cgroup": "4:memory:/unseen", "memory/memory.limit_in_bytes": 2**63 - 4096}, {}, 64),
        ({}, {"MEM_PER_NODE": 4096}, 4),
        ({}, {"MEM_PER_NODE": 0}, 64),
        ({}, {"MEM_PER_CPU": 1024, "CPUS_ON_NODE": 6}, 6),
    ],
)
def test_the_tightest_limit_on_memory_counts(cgroups, monkeypatch, files, variables, gib):
    cgroups(files)
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert memory.usable_memory() == gib * GIB


def test_a_run_past_the_jobs_memory_is_refused(cgroups, train):
    cgroups({"cgroup": "0::/", "memory.max": GIB})
    with pytest.raises(InputError, match=r"1\.1 GB are to be had"):
        train(seeds=10_000)


@pytest.mark.parametrize(
    ("gpus", "shares"), [(4, [[0, 2], [1, 3]]), (2, [[0], [1]]), (2, [[0], [1], [0]])]
)
def test_processes_on_one_host_deal_out_its_gpus(monkeypatch, gpus, shares):
    devices = [SimpleNamespace(platform="gpu", id=i) for i in range(gpus)]
    monkeypatch.setattr(jax, "local_devices", lambda backend=None: devices)
    for place, share in enumerate(shares):
        monkeypatch.setattr(processes, "_peers", (place, len(shares)))
        for name in "auto", "gpu":
            assert [device.id for device in Placement.choose(name).devices] == share


@pytest.mark.parametrize(
    ("greetings", "kind", "complaint"),
    [
        ([b"GET / HTTP/1.1\n", b"2 3\n"], OSError, "Only 2 of 3 processes joined"),
        ([b"1 3\n", b"1 3\n"], InputError, "its own --process-id"),
        ([b"1 4\n"], InputError, "the same --processes"),
    ],
)
def test_process_0_says_why_not_all_have_joined(monkeypatch, greetings, kind, complaint):
    monkeypatch.setattr(messages, "JOIN_SECONDS", 0.05)
    server = messages.listen("127.0.0.1")
    for greeting in greetings:
        with socket.create_connection(server.getsockname()) as link:
            link.sendall(greeting)
    with pytest.raises(kind, match=complaint):
        messages.Messages.serve(server, 3)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("127.0.0.1", 2, 0), "has no port"),
        (("127.0.0.1:70000", 2, 0), "has no port"),
        (("127.0.0.1:7311", 2, 2), "less than --processes 2"),
    ],
)
def test_a_bad_address_or_rank_is_refused_at_once(arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        processes.join(*arguments)


def test_a_missing_cpu_back_end_is_done_without(monkeypatch, tmp_path):
    def local_devices(backend=None, usual=jax.local_devices):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu")
        return usual()

    monkeypatch.setattr(jax, "local_devices", local_devices)
    options = {"seeds": 1, "steps": 400, "progress": False}
    run = hassle_jax.train(Q, env=Line(end=3), **options)
    assert hassle_jax.transfer(run, keep="all", **options).curves.goals.sum() > 100
    assert hassle_jax.load_agent(run, greedy=True).start(0) == 1
    assert hassle_jax.show(run, out=tmp_path).files[0].is_file()


def test_a_follower_outwaits_a_stale_view_of_the_folder(train, tmp_path, monkeypatch):
    """The view is of a shorter run at first, then of none, and then right."""
    train(out=tmp_path / "short")
    run = train(out=tmp_path / "long", steps=4000)
    views = iter(["short", "none", "long"])
    (seen := tmp_path / "seen").symlink_to("none")

    def later(seconds):
        seen.unlink()
        seen.symlink_to(next(views))

    monkeypatch.setattr(sharing, "time", SimpleNamespace(sleep=later, monotonic=lambda: 0))
    follower = Training([run.config], Placement.choose(schedule="nested"))
    follower.processes.rank = 1
    assert_same_run(follower._load(seen)[0], run)
    assert finished.is_finished(seen)

    views = iter(["short", "begun"])
    (tmp_path / "begun").mkdir()
    checkpoints.begin(tmp_path / "begun", follower.configs)
    follower._follow(seen, [])
    assert seen.resolve().name == "begun"
    monkeypatch.setattr(sharing, "PATIENCE", 0)
    with pytest.raises(InputError, match="cannot see"):
        follower._follow(seen, ["checkpoint-00000001-0-00000000.npz"])


def test_an_option_of_the_other_schedule_is_pointed_out(capsys):
    _note.cache_clear()
    Placement.choose(schedule="nested", cores=1)
    Placement.choose(schedule="lockstep", wave=4)
    assert not capsys.readouterr().err
    Placement.choose(schedule="nested", wave=4)
    Placement.choose(schedule="lockstep", cores=1)
    notes = capsys.readouterr().err.splitlines()
    assert [x.partition(":")[0] for x in notes] == ["--wave has no effect", "--cores has no effect"]
