"""Measures, and writes the tables of BENCHMARKS.md. Needs Linux, `cc` and an idle machine.

    python benchmarks/run.py [TABLE]...

Without names it makes every table that this machine and its packages allow.
"""

import re
import sys
from pathlib import Path

import accelerator
import commands
import information
import kernels
import other_worlds
import rates
import scheduling
import tmaze
from measuring import Unavailable, machine

import learning

DOCUMENT = Path(__file__).parents[1] / "BENCHMARKS.md"
TABLES = {
    "per-core": rates.per_core,
    "peers": rates.peers,
    "seeds": rates.by_seeds,
    "make-train": rates.under_vmap,
    "sweep": rates.sweeps,
    "commands": commands.whole_commands,
    "own": other_worlds.own,
    "maxq": other_worlds.maxq,
    "sensing": information.planning,
    "sensing-commands": information.commands,
    "scheduling": scheduling.against_peers,
    "repairs": scheduling.at_equal_repairs,
    "batch-commands": scheduling.commands,
    "large-maps": other_worlds.large_maps,
    "accelerator": accelerator.by_batch,
    "kernels": kernels.for_h100,
    "learning": learning.office,
    "rooms": other_worlds.rooms,
    "reuse": other_worlds.reuse,
    "gymnax": other_worlds.gymnax,
    "diagnosis": information.held_out,
    "t-maze": tmaze.by_length,
}

if unknown := set(sys.argv[1:]) - set(TABLES):
    sys.exit(f"There is no table {unknown.pop()!r}. Choose from: {', '.join(TABLES)}")
for name in sys.argv[1:] or TABLES:
    try:
        text = f"{TABLES[name]()}\n\n{machine()}"
    except Unavailable as reason:
        print(f"{name} is left as it is: {reason}\n", flush=True)
        continue
    print(f"{name}\n{text}\n", flush=True)
    before, _, after = re.split(f"<!-- /?{name} -->", DOCUMENT.read_text("utf-8"))
    DOCUMENT.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}", "utf-8")
