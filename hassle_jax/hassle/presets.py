"""The settings of the presets `paper` and `fitted`."""

from hassle_jax.hassle.settings import HassleLstmSettings, HassleSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.capabilities import CapabilitySettings
from hassle_jax.learning.lstm import LstmSettings

PRESETS = {
    # Alpha, gamma and kappa are the paper's. The rest was searched: see docs/baselines.md.
    "paper": HassleSettings(
        high=Level(alpha=0.02, gamma=0.95, kappa=0.2, temperature=0.047),
        capability=CapabilitySettings(
            alpha_reached=0.002, alpha_missed=0.00004, gamma=0.99, temperature=0.028
        ),
        low=Level(alpha=0.002, gamma=0.95, kappa=0.2, temperature=0.019, heat=0.76),
        initial_high=3.3,
        gains={"distance": 0.48, "door": 0.55, "goal": 3.4, "heading": 0.7},
        command_gain=0.071,
    ),
    "fitted": HassleSettings(
        high=Level(alpha=0.025, gamma=0.97, kappa=0.235, temperature=0.035),
        capability=CapabilitySettings(
            alpha_reached=0.0054, alpha_missed=0.000066, gamma=0.99, temperature=0.056
        ),
        low=Level(alpha=0.0017, gamma=0.95, kappa=0.15, temperature=0.021, heat=1.6),
        initial_high=3.7,
        gains={"distance": 0.83, "door": 1.0, "goal": 3.5, "heading": 0.57},
        command_gain=0.019,
    ),
}

LSTM_PRESETS = {
    "paper": HassleLstmSettings(
        **dict(PRESETS["paper"])
        | {"high": Level(alpha=0.01, gamma=0.95, kappa=0.2, temperature=0.15)},
        lstm=LstmSettings(traces=True),
    ),
    "fitted": HassleLstmSettings(
        high=Level(alpha=0.00753, gamma=0.9657, kappa=0.202, temperature=0.158, heat=0.821),
        capability=CapabilitySettings(
            alpha_reached=0.00264, alpha_missed=0.000142, gamma=0.99, temperature=0.0206
        ),
        low=Level(alpha=0.00262, gamma=0.961, kappa=0.345, temperature=0.0258, heat=0.713),
        initial_high=3.19,
        gains={"distance": 0.481, "door": 0.526, "goal": 5.3, "heading": 1.98},
        command_gain=0.312,
        lstm=LstmSettings(spread=0.338, forget_bias=0.25, traces=True),
    ),
}
