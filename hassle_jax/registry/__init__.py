"""From names, and from users' own code, to agents and worlds."""
