import pytest

from tests.support.mosquitto import Mosquitto
from tests.support.site import write_site


@pytest.fixture
def broker(tmp_path):
    (tmp_path / "broker").mkdir()
    with Mosquitto(tmp_path / "broker") as running:
        yield running


@pytest.fixture
def site(tmp_path, broker):
    return write_site(tmp_path, broker.port)
