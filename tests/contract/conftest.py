import pytest

from tests.contract.rig import CLIENTS, Rig


@pytest.fixture(params=["simulated", *CLIENTS])
def rig(request, name):
    servers = None if request.param == "simulated" else request.getfixturevalue("bootstrap_servers")
    with Rig(request.param, name, servers) as rig:
        yield rig
