"""HASSLE on one GPU or TPU, beside all cores of the same machine."""

from measuring import Unavailable, job, table

SEEDS = 10, 100, 1024, 4096, 16_384, 65_536, 262_144
STEPS = 32_768


def by_batch() -> str:
    platform = job("device", cpu=False)["platform"]
    if platform == "cpu":
        raise Unavailable("JAX finds no GPU or TPU")
    rows, ahead = [], []
    for seeds in SEEDS:
        options = {"agent": "hassle", "seeds": seeds, "steps": STEPS, "every": STEPS // 8}
        ours = job("train", cpu=False, device=f"{platform}:0", **options)
        cpu = job("train", **options | {"seeds": min(seeds, 1024), "steps": 10 * STEPS})["rate"]
        ahead += [seeds] * (ours["rate"] > cpu)
        rows.append(
            f"{seeds:,} | {ours['rate'] / 1e6:,.1f}M | {cpu / 1e6:,.1f}M "
            f"| {ours['rate'] / cpu:.2f} | {ours['compile_seconds']:.1f} s"
        )
    name = ours["devices"][0]
    verdict = f"overtakes the CPU by {ahead[0]:,} seeds" if ahead else "never overtakes the CPU"
    header = f"Seeds | {name}, steps/s | CPU | Ratio | Compiling"
    return f"{table(header, rows)}\n\nThe {name} {verdict}."
