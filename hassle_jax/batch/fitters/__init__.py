"""Each has `fit(batch, seed)`, which gives a value function."""
