"""The flat learners' presets. benchmarks/search.py found what the paper does not state."""

from hassle_jax.flat.settings import (
    FlatSettings,
    LinearHloSettings,
    LinearSettings,
    MlpHloSettings,
    MlpSettings,
    RecurrentSettings,
)
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.lstm import LstmSettings

PRESETS: dict[str, dict[str, FlatSettings]] = {
    "linear": {
        "paper": LinearSettings(
            low=Level(alpha=0.0001, gamma=0.99, kappa=0.2, temperature=0.1),
            gains={"distance": 1.0, "door": 1.0, "goal": 1.0, "heading": 1.0},
        ),
        "tuned": LinearSettings(
            low=Level(alpha=0.0001, gamma=0.99, kappa=0.2, temperature=0.1),
            gains={"distance": 1.0, "door": 1.0, "goal": 1.0, "heading": 1.0},
        ),
    },
    "linear-hlo": {
        "paper": LinearHloSettings(
            low=Level(alpha=0.0001, gamma=0.99, kappa=0.2, temperature=0.1),
            gains={"distance": 1.0, "door": 1.0, "goal": 1.0, "heading": 1.0},
        ),
        "tuned": LinearHloSettings(
            low=Level(alpha=0.0001, gamma=0.99, kappa=0.2, temperature=0.1),
            gains={"distance": 1.0, "door": 1.0, "goal": 1.0, "heading": 1.0},
        ),
    },
    "mlp": {
        "paper": MlpSettings(
            low=Level(alpha=0.002, gamma=0.99, kappa=0.2, temperature=0.1),
            gains={"distance": 1.0, "door": 1.0, "goal": 1.0, "heading": 1.0},
        ),
        "tuned": MlpSettings(
            low=Level(alpha=0.002, gamma=0.99, kappa=0.2, temperature=0.1),
            gains={"distance": 1.0, "door": 1.0, "goal": 1.0, "heading": 1.0},
        ),
    },
    "mlp-hlo": {
        "paper": MlpHloSettings(
            low=Level(alpha=0.002, gamma=0.99, kappa=0.2, temperature=0.055, heat=3.8),
            gains={"distance": 1.1, "door": 7.6, "goal": 2.8, "heading": 4.1},
            initial_value=1.5,
            initial_spread=0.022,
            hidden_spread=0.025,
            hlo_gain=9.3,
        ),
        "tuned": MlpHloSettings(
            low=Level(alpha=0.002, gamma=0.99, kappa=0.2, temperature=0.055, heat=3.8),
            gains={"distance": 1.1, "door": 7.6, "goal": 2.8, "heading": 4.1},
            initial_value=1.5,
            initial_spread=0.022,
            hidden_spread=0.025,
            hlo_gain=9.3,
        ),
    },
}

# RL-LSTM for `envs_jax.tmaze`. With these gate biases a cell starts out keeping what it holds.
T_MAZE = RecurrentSettings(
    low=Level(alpha=0.0002, gamma=0.98, kappa=0.1, temperature=0.2),
    gains={},
    lstm=LstmSettings(hidden=12, input_bias=-4, forget_bias=5, traces=True),
)
