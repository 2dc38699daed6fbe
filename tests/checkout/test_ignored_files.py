"""Which loose ignored files come along."""

from fsm.checkout import ignored_files
from tests.checkout.common import COMMIT, came_along, checkout_of, load, run, sh, unchanged, write

NEEDED = ["Cargo.lock", "app.egg-info/PKG-INFO", "app/_fast.cpython-311.so", "app/_version.py", "app/gen/api/tokens.py"]
LEFT = [
    *(".env", ".env.local", "prod.env", "server.key", "app/credentials.json", ".agent/store/x", "run.log", "junit.xml"),
    *("app/__pycache__/a.pyc", "dist/app.js", "app/build/a.py", "target/debug/a", ".pytest_cache/x", "htmlcov/a.html"),
]


def start(home, tracked, ignored):
    write(home, tracked | {".gitignore": "".join(f"/{name}\n" for name in ignored)})
    sh(home, COMMIT)
    write(home, ignored)


def test_generated_files_come_and_litter_builds_and_secrets_do_not(home):
    key = {"deploy": "-----BEGIN OPENSSH " + "PRIVATE KEY-----"}
    start(home, {"app/__init__.py": ""}, dict.fromkeys(NEEDED + LEFT, "x") | key)
    write(home, {"app/untracked.py": ""})
    with unchanged(home), checkout_of(home) as checkout:
        load(checkout)
        assert run(checkout, "git ls-files --others").splitlines() == NEEDED


def test_link_brings_what_would_be_left(home):
    start(home, {}, {".env": "secret\n", "dist/app.js": "built\n"})
    with checkout_of(home, link=(".env", "dist")) as checkout:
        load(checkout)
        assert run(checkout, "cat .env dist/app.js") == "secret\nbuilt"


def test_each_use_gets_the_persons_files_as_they_are_and_nothing_that_a_command_left(home):
    start(home, {}, {"one.py": "old", "two.py": ""})
    (home / "two.py").unlink()
    with checkout_of(home) as checkout:
        first = load(checkout)
        run(checkout, "echo changed > one.py")
    with checkout_of(home) as checkout:
        assert (load(checkout), run(checkout, "ls; cat one.py")) == (first, "one.py\nold")
    write(home, {"one.py": "new", "two.py": ""})
    with checkout_of(home) as checkout:
        assert load(checkout) != first and run(checkout, "ls; cat one.py") == "one.py\ntwo.py\nnew"


def test_a_rule_that_the_base_lacks_brings_nothing(home):
    sh(home, f"touch a; {COMMIT}; mkdir own; touch helper.py own/b.py; echo helper.py > .gitignore")
    write(home, {"own/.gitignore": "*"})
    with checkout_of(home) as checkout:
        load(checkout, {".gitignore": "helper.py\n"})
        assert came_along(checkout) == ()


def test_a_compiled_twin_comes_only_with_its_source_and_the_tree_always_wins(home):
    start(home, {"app/a.ts": "1", "app/b.pyx": "1"}, dict.fromkeys(["app/a.js", "app/b.abi3.so", "app/c.py"], "built"))
    with checkout_of(home) as checkout:
        load(checkout, {"app/a.ts": "2", "app/c.py": "tracked"})
        assert (came_along(checkout), run(checkout, "cat app/c.py")) == (("app/b.abi3.so",), "tracked")
        load(checkout, {"app/a.ts": None, "app/b.pyx": None})
        assert run(checkout, "ls") == ""


def test_a_data_set_does_not_crowd_out_a_module(home, monkeypatch):
    monkeypatch.setattr(ignored_files, "MAX_BYTES", 100)
    start(home, {}, {"data/1": "x" * 50, "data/2": "x" * 50, "version.py": "1"})
    with checkout_of(home) as checkout:
        load(checkout)
        assert came_along(checkout) == ("version.py",)
