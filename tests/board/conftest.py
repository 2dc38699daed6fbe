import pytest

from tests.board.browsers import PROGRAMS, launched
from tests.board.common import Client, served


@pytest.fixture
def server(project):
    with served(project) as running:
        yield running


@pytest.fixture
def client(server):
    return Client(server.new_address()).enter()


@pytest.fixture(scope="package", params=PROGRAMS)
def browser(request):
    with launched(request.param) as running:
        yield running


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on a breach of the page's own content policy."""
    with browser.new_context(viewport={"width": 1440, "height": 800}) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        yield page
        assert problems == []
