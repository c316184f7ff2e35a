"""What XLA makes of the lockstep schedule for an H100. It needs JAX's CUDA build, but no GPU."""

import math
import re
from importlib.util import find_spec

from measuring import Unavailable, child, table

SEEDS = 2**18
H100 = """
gpu_device_info {
  threads_per_block_limit: 1024  threads_per_warp: 32  threads_per_core_limit: 2048
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  memory_bandwidth: 3352320000000  l2_cache_size: 52428800  device_memory_size: 84978434048
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  cuda_compute_capability { major: 9 }
}
platform_name: "CUDA"  device_description_str: "H100"  dnn_version_info { major: 9 }
"""
FREE = {"get-tuple-element", "bitcast", "tuple", "parameter", "constant", "while"}


def for_h100() -> str:
    if not find_spec("jax_cuda13_plugin"):
        raise Unavailable('it needs `pip install "jax[cuda13]"`')
    text = child(__file__)["output"].decode()
    bodies = dict(re.findall(r"^%(\S+) \(.*?\{\n(.*?)^\}", text, re.S | re.M))
    step, once, _ = (_kernels(bodies[name]) for name in re.findall(r"body=%([\w.]+)", text))
    parts = {
        "Each step": step,
        "Once a round: reset, choose a subgoal, learn from the attempt": [
            x for x in once if "scatter" not in x[0]
        ],
    }
    rows = [
        f"{name} | {len(kernels)} | {sum(x[1] for x in kernels) / SEEDS:,.0f} "
        f"| {sum(x[2] for x in kernels):,.0f}"
        for name, kernels in parts.items()
    ]
    rows.append(
        f"Once a round: writes to large tables | {sum('scatter' in x[0] for x in once)} | |"
    )
    return table("Part | Kernels | Bytes written per seed | XLA's estimate, microseconds", rows)


def _kernels(body: str) -> list[tuple[str, int, float]]:
    """The name of each kernel, the size of its results, and its time by XLA's cost model."""
    found = []
    for line in body.splitlines():
        name, result, operation = re.match(
            r"\s*(?:ROOT )?%(\S+) = (.*?) ([a-z-]+)\(", line
        ).groups()
        if operation not in FREE:
            size = sum(
                int(bits or 8) // 8 * math.prod(map(int, filter(None, shape.split(","))))
                for bits, shape in re.findall(r"[a-z](\d*)\[([\d,]*)\]", result)
            )
            time = re.search(r'"exec_time_us":([\d.]+)', line)
            found.append((name, size, float(time[1]) if time else 0))
    return found


def _compiled() -> str:
    import jax
    import numpy as np
    from jax.experimental import topologies

    from hassle_jax.registry.configs import loop_of
    from hassle_jax.run import lockstep, plan, programs
    from hassle_jax.search.files import SweepFile
    from hassle_jax.search.points import sweep_configs

    study = SweepFile(preset="paper")
    loop = programs.as_32_bit(loop_of(sweep_configs(study, study.extent())[0]))
    batch = lockstep.Loops(loop, jax.tree.map(lambda _: None, loop))
    (gpu,) = topologies.get_topology_desc("", "cuda", target_config=H100, topology="1x1x1").devices
    seeds = jax.ShapeDtypeStruct(
        (SEEDS,), np.uint32, sharding=jax.sharding.SingleDeviceSharding(gpu)
    )
    chunk = next(plan.chunks(1, 1, lockstep.SPAN, lockstep.SLOTS))
    state = jax.jit(lockstep.init).trace(batch, seeds).out_info
    lowered = jax.jit(lockstep.advance, donate_argnums=1).lower(batch, state, seeds, chunk)
    return lowered.compile({"xla_gpu_collect_cost_model_stats": True}).as_text()


if __name__ == "__main__":
    print(_compiled())
