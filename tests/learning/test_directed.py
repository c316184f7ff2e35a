import jax
import jax.numpy as jnp
import numpy as np

from hassle_jax.learning import directed

SETTINGS = directed.DirectedSettings(alpha=0.02, beta=0.5, scale=0.1)


def test_the_temperature_follows_the_discounted_size_of_the_td_errors_ahead():
    """On a chain of three observations with errors of 0, 1 and -4, the sums are 1.5, 3 and 4."""
    views = jnp.eye(3)

    def episode(_, net):
        net = net.start(views[0])
        for t, error in enumerate([0.0, 1.0, -4.0]):
            net = directed.learn(SETTINGS, net, error, views[(t + 1) % 3], t == 2)
        return net

    net = jax.lax.fori_loop(0, 3000, episode, directed.init(jax.random.key(0), SETTINGS, 3))
    found = [directed.temperature(SETTINGS, net.forward(view)) for view in views]
    np.testing.assert_allclose(found, [0.15, 0.3, 0.4], rtol=1e-3)
    assert directed.temperature(SETTINGS.frozen(greedy=True), net) == 0
