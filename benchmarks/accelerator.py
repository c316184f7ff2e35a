"""HASSLE on one GPU or TPU, beside all cores of the same machine."""

from measuring import Unavailable, job, table

SEEDS = 10, 1024, 16_384, 131_072
STEPS = 65_536
CPU_SEEDS = 256  # enough to keep every core busy, so more would not change the rate


def by_batch() -> str:
    platform = job("device", cpu=False)["platform"]
    if platform == "cpu":
        raise Unavailable("JAX finds no GPU or TPU")
    on_cpu = {
        seeds: job("train", agent="hassle", seeds=seeds, steps=1_500_000)["rate"]
        for seeds in {min(x, CPU_SEEDS) for x in SEEDS}
    }
    rows = []
    for seeds in SEEDS:
        options = {"agent": "hassle", "seeds": seeds, "steps": STEPS, "every": STEPS // 8}
        ours = job("train", cpu=False, device=f"{platform}:0", **options)
        cpu = on_cpu[min(seeds, CPU_SEEDS)]
        rows.append(
            f"{seeds:,} | {ours['rate'] / 1e6:,.1f}M | {cpu / 1e6:,.1f}M "
            f"| {ours['rate'] / cpu:.2f} | {ours['compile_seconds']:.1f} s"
        )
    return table(f"Seeds | {ours['devices'][0]}, steps/s | CPU | Ratio | Compiling", rows)
