"""The flat learners' presets. What the paper does not state was searched: see docs/baselines.md."""

from hassle_jax.flat.settings import (
    FlatSettings,
    LinearHloSettings,
    LinearSettings,
    MlpHloSettings,
    MlpSettings,
    RecurrentSettings,
)
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.directed import DirectedSettings
from hassle_jax.learning.lstm import LstmSettings

PRESETS: dict[str, dict[str, FlatSettings]] = {
    "linear": {
        "paper": LinearSettings(
            low=Level(alpha=0.0001, gamma=0.99, kappa=0.2, temperature=0.075, heat=0.6),
            distance_code="inverse",
            gains={"distance": 2.2, "door": 14.0, "goal": 4.3, "heading": 4.1},
            initial_value=0.035,
            initial_spread=0.0083,
        ),
        "tuned": LinearSettings(
            low=Level(alpha=7.6e-05, gamma=0.995, kappa=0.14, temperature=0.14, heat=0.62),
            distance_code="inverse",
            gains={"distance": 1.7, "door": 16.0, "goal": 4.8, "heading": 3.2},
            initial_value=0.19,
            initial_spread=0.014,
        ),
    },
    "linear-hlo": {
        "paper": LinearHloSettings(
            low=Level(
                alpha=0.0001,
                gamma=0.99,
                kappa=0.2,
                temperature=0.0787,
                heat=2.37,
                cooling_steps=741_000.0,
            ),
            distance_code="inverse",
            gains={"distance": 4.88, "door": 2.28, "goal": 2.33, "heading": 19.7},
            initial_value=2.08,
            hlo_gain=20.9,
        ),
        "tuned": LinearHloSettings(
            low=Level(alpha=0.00011, gamma=0.993, kappa=0.35, temperature=0.12, heat=1.1),
            distance_code="inverse",
            gains={"distance": 0.85, "door": 6.4, "goal": 2.4, "heading": 24.0},
            initial_value=2.9,
            initial_spread=0.00015,
            hlo_gain=6.4,
        ),
    },
    "mlp": {
        "paper": MlpSettings(
            low=Level(
                alpha=0.002,
                gamma=0.99,
                kappa=0.2,
                temperature=0.0319,
                heat=7.15,
                cooling_steps=2_470_000.0,
            ),
            gains={"distance": 4.44, "door": 0.304, "goal": 2.63, "heading": 0.226},
            initial_value=1.82,
            initial_spread=0.228,
            hidden_spread=0.0455,
        ),
        "tuned": MlpSettings(
            low=Level(alpha=0.0043, gamma=0.988, kappa=0.41, temperature=0.011, heat=0.72),
            distance_code="inverse",
            gains={"distance": 0.47, "door": 0.061, "goal": 2.1, "heading": 0.17},
            initial_value=1.3,
            initial_spread=0.14,
            hidden_spread=0.0021,
        ),
    },
    "mlp-hlo": {
        "paper": MlpHloSettings(
            low=Level(
                alpha=0.002,
                gamma=0.99,
                kappa=0.2,
                temperature=0.0396,
                heat=3.74,
                cooling_steps=441_000.0,
            ),
            gains={"distance": 25.1, "door": 1.33, "goal": 4.97, "heading": 3.94},
            initial_value=3.28,
            initial_spread=0.0145,
            hidden_spread=0.123,
            hlo_gain=2.46,
        ),
        "tuned": MlpHloSettings(
            low=Level(alpha=0.0014, gamma=0.99, kappa=0.12, temperature=0.11, heat=3.1),
            distance_code="inverse",
            gains={"distance": 0.95, "door": 16.0, "goal": 15.0, "heading": 7.8},
            initial_value=1.0,
            initial_spread=0.025,
            hidden_spread=0.042,
            hlo_gain=10.0,
        ),
    },
}

# RL-LSTM for `envs_jax.tmaze`. With these gate biases a cell starts out keeping what it holds.
T_MAZE = RecurrentSettings(
    low=Level(alpha=0.0002, gamma=0.98, kappa=0.1, temperature=0.08),
    gains={},
    lstm=LstmSettings(hidden=12, input_bias=-4, forget_bias=5, traces=True),
    directed=DirectedSettings(alpha=0.01, beta=0.5, scale=0.15),
)
