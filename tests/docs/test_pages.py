"""Runs the code of the tutorial and the how-to pages, block by block, in an empty folder.

A block with a title is a file. Runs outside the tutorial are cut short, to save time.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from hassle_jax.common.extent import Extent

DOCS = Path(__file__).parents[2] / "docs"
MOST_STEPS = 30_000
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
pytestmark = [
    pytest.mark.once,
    pytest.mark.skipif(not DOCS.is_dir(), reason="this is not a checkout"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Explicitly requested"),
]


def blocks(page):
    return BLOCK.findall((DOCS / f"{page}.md").read_text("utf-8"))


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def follow(found):
        names = {}
        for language, title, code in found:
            if title:
                Path(title).write_text(code)
            elif language == "python":
                exec(code, names)
            elif language != "text":
                for line in code.splitlines():
                    command, _, file = line.partition(" > ")
                    program, *arguments = shlex.split(command, comments=True)
                    result = cli(arguments)
                    assert (program, result.exit_code) == ("hassle-jax", 0), result.stderr
                    if file:
                        Path(file.split()[0]).write_text(result.stdout)
        return names

    return follow


@pytest.fixture
def _short(monkeypatch):
    resolve = Extent.resolve
    monkeypatch.setattr(
        Extent, "resolve", lambda x: resolve(x | {"steps": min(x["steps"], MOST_STEPS)})
    )


@pytest.mark.slow
def test_the_tutorial(follow):
    follow(blocks("tutorial"))
    assert all(map(os.path.isfile, ["runs/first/seed-0/episode.gif", "reuse.png"]))


@pytest.mark.usefixtures("_short")
@pytest.mark.parametrize(
    ("pages", "needs"),
    [
        ("maps office", "jax"),
        ("own-environment own-agent", "gymnax"),
        ("trained-agents", "jax"),
        ("own-parts", "jax"),
        ("make-train", "jax"),
        ("other-libraries", "rejax"),
        ("sweeps", "jax"),
        ("maxq", "jax"),
        ("batch scheduling", "jax"),
        ("planning diagnosis wafers", "jax"),
    ],
)
@pytest.mark.slow
def test_a_how_to_page(follow, pages, needs):
    if not find_spec(needs):
        pytest.skip(f"{needs} is absent")
    for page in pages.split():
        assert follow(blocks(page))


@pytest.mark.slow
def test_the_cluster_recipes(tmp_path):
    """The job array runs with SLURM's variable set by hand. `srun` and `gcloud` cannot run."""
    found = blocks("devices")
    (array,) = (code for _, title, code in found if title == "array.sh")
    (merge,) = (code for _, _, code in found if code.startswith("hassle-jax merge"))
    (tmp_path / "grid.toml").write_text('agent = "linear"\nsteps = 600')
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for task, script in enumerate([array, array, merge]):
        variables = os.environ | path | {"SLURM_ARRAY_TASK_ID": str(task)}
        subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=variables, check=True)
    assert '"seeds": 200' in (tmp_path / "runs/merged/run.json").read_text()


def test_the_example_environment_is_short():
    assert len(blocks("own-environment")[0][2].splitlines()) < 50


def test_the_api_reference_is_current_and_whole():
    import hassle_jax

    page = runpy.run_path(DOCS / "make_api.py")["page"]()
    assert page == (DOCS / "api.md").read_text("utf-8"), "Run python docs/make_api.py"
    assert set(hassle_jax.__all__) - set(re.findall(r"### (\w+)", page)) == {"InputError"}


def test_links_lead_somewhere():
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
            target = page.parent / (file or page.name)
            assert target.exists(), (page, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                known = [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles]
                assert anchor in known, (page, file, anchor)
