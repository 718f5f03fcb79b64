from tests.support.simulation.fixtures import new_world, world

__all__ = ["new_world", "world"]
