import pytest

from tests.driver.crew import Crew


@pytest.fixture
def crew(tmp_path):
    return Crew(tmp_path / "notes")
