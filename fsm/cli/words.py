"""Plain words for stored names, in the text for people. `--json` keeps the names."""

PLAIN = {
    "reground": "planning",
    "stop_wave": "judging",
    "regrounder": "planner",
    "open_wave": "calls the judges",
    "verify_stop": "checks that the mission is complete",
    "red_gate red": "tests failed before the change",
    "red_gate green": "tests passed before and after",
    "red_gate more tests": "only tests were added",
    "red_gate carried over": "tests failed before an earlier attempt",
    "red_gate none": "no test had to fail first",
    "red_gate unknown": "no record of a test failing first",
}


def plain(name: str) -> str:
    return PLAIN.get(name, name)


def glossed(name: str) -> str:
    """With the name too, where a person may have to type it or look it up."""
    return f"{name} ({PLAIN[name]})" if name in PLAIN else name
