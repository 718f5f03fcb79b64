import pytest

from tests.support.simulation.disk import reporting_disk_steps
from tests.support.simulation.world import World


@pytest.fixture
def new_world(tmp_path):
    """A function from settings to a world whose workers are ready. `workers=0` starts none."""
    worlds = []

    def make(workers=1, **settings):
        world = World(tmp_path / f"world-{len(worlds)}", **settings)
        worlds.append(world)
        for _ in range(workers):
            world.start()
        world.run(5)
        return world

    with reporting_disk_steps(lambda step: None, lambda directory: None):
        yield make
        for world in worlds:
            world.close()


@pytest.fixture
def world(new_world):
    return new_world()
