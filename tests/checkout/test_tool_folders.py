"""Confined commands fill download caches, and leave no program or setting behind."""

import pytest

from tests.checkout.common import checkout_of, contents, load, needs_bubblewrap, run, write

pytestmark = needs_bubblewrap

GUARDED = [
    *(".cargo/bin/tool", ".cargo/config.toml", "go/bin/tool", ".m2/settings.xml", ".gradle/init.d/a.gradle"),
    *(".gradle/gradle.properties", ".gradle/wrapper/dists/g/hash/g/bin/gradle", ".npm/_npx/a/tool"),
    *(".cache/pypoetry/virtualenvs/a/tool", ".cache/pre-commit/repo/hook"),
]
CACHES = [".cargo/registry", "go/pkg/mod", ".m2/repository", ".gradle/caches", ".npm/_cacache", ".cache/pip"]


@pytest.fixture
def person(home, monkeypatch):
    monkeypatch.setenv("HOME", str(folder := home.parent / "person"))
    for name in "XDG_CACHE_HOME", "CARGO_HOME", "GOPATH", "GRADLE_USER_HOME", "npm_config_cache":
        monkeypatch.delenv(name, raising=False)
    write(folder, dict.fromkeys([*GUARDED, *(f"{cache}/old" for cache in CACHES)], "theirs"))
    return folder


def files_in(folder):
    return {name: data for name, (_, data) in contents(folder).items() if data}


def test_only_caches_keep_what_is_written(home, person):
    before, fresh = files_in(person), [f"{cache}/new" for cache in CACHES]
    tried = [*GUARDED, *fresh, ".cargo/bin/new", ".cargo/config", ".gradle/init.gradle", ".cache/new"]
    with checkout_of(home, confine=True) as checkout:
        load(checkout)
        run(checkout, f"cd; for file in {' '.join(tried)}; do printf ours > $file || true; done")
        assert run(checkout, "cat ~/.cargo/config.toml; mkdir ~/.cache/unknown-tool") == "theirs"
    assert files_in(person) == before | dict.fromkeys(fresh, b"ours")


def test_the_policy_can_open_a_folder_inside_and_close_the_caches(home, person):
    with checkout_of(home, confine=True, writable=("~/.cache", "~/.cache/pre-commit")) as checkout:
        load(checkout)
        sandbox = checkout.sandbox()
        run(checkout, "printf ours > ~/.cache/pre-commit/new")
    assert (person / ".cache/pre-commit/new").read_text() == "ours"
    assert person / ".cargo/registry" not in sandbox.writable
