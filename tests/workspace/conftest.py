import pytest

from tests.checkout.common import COMMIT, sh, write
from tests.checkout.conftest import home as empty_home  # noqa: F401

FILES = {
    "a.txt": "1\n2\n3\n4\n5\n6\n7\n",
    "b.txt": "b\n",
    "src/c.txt": "c\n",
    ".gitignore": ".env\n*.gen\nnode_modules\n",
}


@pytest.fixture
def home(empty_home):  # noqa: F811
    write(empty_home, FILES)
    sh(empty_home, COMMIT)
    return empty_home
