"""Taxi, the two rooms and users' `Mdp`s, as worlds."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic import Field

from envs_jax._config.settings import Count, Settings
from envs_jax.finite import Finite, Mdp, TaxiSettings, taxi, two_rooms
from hassle_jax.registry.own_code import digest_of_tables
from hassle_jax.registry.worlds import Groups, Known, World


class MdpSettings(Settings):
    timeout: Count = Field(100_000, description="steps after which an episode is cut off")


class TwoRoomsSettings(MdpSettings):
    pass


class FiniteWorld(World):
    gains = ()
    explicit = False

    def __init__(self, name: str, settings: Settings, listed: Callable[[Any], Mdp]) -> None:
        self.name, self.title, self.groups, self._listed = (
            name,
            f" on {name}",
            {"env": settings},
            listed,
        )

    def mdp(self, groups: Groups) -> Mdp:
        return self._listed(groups["env"])

    def build(self, groups: Groups) -> Finite:
        return replace(_tables(self.mdp(groups)), timeout=groups["env"].timeout)

    def traces(self, path: str) -> bool:
        return path == "env.timeout"

    def with_settings(self, env: Any, settings: Any) -> Finite:
        return replace(env, timeout=settings.timeout)

    def known(self, groups: Groups) -> Known:
        return Known(optimal_return=_optimum(self.mdp(groups)))


class MdpWorld(FiniteWorld):
    """A user's."""

    def __init__(self, mdp: Mdp) -> None:
        super().__init__(mdp.name, MdpSettings(), lambda _: mdp)
        tables = replace(_tables(mdp), timeout=None)  # type: ignore[arg-type]
        self._digest = digest_of_tables(tables)

    def code(self, groups: Groups) -> str:
        return self._digest


def _taxi(name: str, **settings: Any) -> FiniteWorld:
    return FiniteWorld(name, TaxiSettings(**settings), lambda s: taxi(**dict(s)))


FINITE = {
    world.name: world
    for world in (
        _taxi("taxi"),
        _taxi("taxi-fickle", slip=0.2, fickle=0.3),
        _taxi("taxi-fuel", fuel=True),
        FiniteWorld("two-rooms", TwoRoomsSettings(), lambda _: two_rooms()),
    )
}
_tables = lru_cache(64)(Finite.build)
_optimum = lru_cache(4096)(Mdp.optimal_return)
