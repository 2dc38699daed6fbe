import pytest

from tests.board.common import Client, served


@pytest.fixture
def server(project):
    with served(project) as running:
        yield running


@pytest.fixture
def client(server):
    return Client(server.new_address()).enter()
