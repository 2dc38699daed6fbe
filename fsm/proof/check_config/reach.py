"""Following the checks' commands through scripts and recipes, to the tools and files that they reach."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from fsm.protocol.paths import covered

RECIPE_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}
_SCRIPT_RUNNERS = {"npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p", "concurrently", "turbo", "lerna"}
_INSTALL_SCRIPTS = ("install", "prepare")
_TASK_TABLES = {"hatch": "hatch", "pdm": "pdm", "poe": "poe", "task": "taskipy"}
_INTERPRETER = re.compile(r"(?:.*/)?(?:python[\d.]*|node|tsx|(?:ba|z)?sh|ruby|perl|run)")
_CHECKING = re.compile(r"(?<![a-z])(?:(?:run|pre|post|type)?(?:tests?|lint|checks?)|verify|ci)(?![a-z])")
_CONFIG_OPTIONS = ("-c", "--config", "--config-file", "--rcfile", "--opts", "--settings", "--init-script")
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
_WRAPPERS = ("./mvnw", "./gradlew")
_RULE = re.compile(r"([^\s:=#][^:=#]*)::?(?![:=])(.*)")
_VARIABLE = re.compile(r"(?:(?:export|override)\s+)*([\w.-]+)\s*[:?+!]{0,2}=")
_DIRECTIVE = re.compile(r"(?:-?include|export|set)\s|(?:\.IGNORE|\.ONESHELL|\.DEFAULT_GOAL|\.?SHELL|MAKEFLAGS|GOFLAGS)")


def words_of(command: str) -> list[str]:
    return re.findall(r"[^\s;&|()<>'\"=]+", command)


def code_lines(text: str) -> list[str]:
    """The lines of a file whose comments start with `#`, without those, and with continued lines joined."""
    lines = text.replace("\r", "").replace("\\\n", " ").split("\n")
    return [code for line in lines if (code := re.sub(r"(?:^|\s)#.*", "", line).rstrip())]


def scripts_reached(package: str, called: Iterable[str]) -> dict[str, str]:
    """The scripts of a package.json that these names run, directly or not."""
    known = json.loads(package or "{}").get("scripts", {})
    waiting, seen, reached = list(called), set(), {}
    while waiting:
        if (word := waiting.pop().removeprefix("npm:")) in seen:
            continue
        seen.add(word)
        is_glob = "*" in word and word[0].isalpha()
        for script in [name for name in known if fnmatchcase(name, word)] if is_glob else [word]:
            for name in filter(known.get, (f"pre{script}", script, f"post{script}")):
                reached[name] = " ".join(known[name].split())
                words = words_of(known[name])
                waiting += words if _SCRIPT_RUNNERS.intersection(words) else []
    return reached


def recipes_reached(text: str, targets: Iterable[str]) -> dict[str, str]:
    """The rules and variables of a Makefile or justfile that these targets use. The target "" is the default."""
    entries: dict[str, list[str]] = {}
    waiting, rules = ["settings"], []
    current: list[str] = []
    for line in code_lines(text):
        variable, rule = _VARIABLE.match(line), _RULE.match(line)
        if line[0].isspace() or line.startswith(("ifeq", "ifneq", "ifdef", "ifndef", "else", "endif")):
            names = current
        elif _DIRECTIVE.match(line):
            names = ["settings"]
        elif variable:
            names = [variable[1]]
        else:
            names = current = [name for name in rule[1].split()[:20] if name[0] != "."] if rule else []
            rules += names
            line = f": {rule[2]}" if rule else line
        for name in names:
            entries.setdefault(name, []).append(" ".join(line.split()))
    waiting += [target or "".join(rules[:1]) for target in targets]
    reached, goals = {}, set(rules)
    while waiting:
        if (name := waiting.pop()) in entries and name not in reached:
            reached[name] = "\n".join(entries[name])
            for line in entries[name]:
                calls = line.startswith((":", ".DEFAULT_GOAL")) or re.search(r"\b(?:MAKE|make|just)\b", line)
                waiting += [word for word in re.findall(r"[\w./-]+", line) if calls or word not in goals]
    return reached


def sections_of(text: str) -> dict[str, list[str]]:
    """The lines under each heading of an INI or TOML file."""
    sections: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in code_lines(text):
        if line.startswith("[") and line.endswith("]"):
            lines = sections.setdefault(line.strip("[]"), [])
        elif not line.lstrip().startswith(";"):
            lines.append(line)
    return sections


class Reach:
    def __init__(self, commands: Sequence[str], test_paths: tuple[str, ...], read: Callable[[str], str | None]) -> None:
        self._read, self._test_paths = read, test_paths
        self.words: set[str] = set()  # each also without its folder, so that a tool is found by its name
        self.files: set[str] = set()  # scripts and settings that a command names
        self.shadows: set[str] = set()  # new files that `python -m TOOL` would run in the tool's place
        self.scripts: set[str] = set()  # names that may be scripts in a package.json
        self.targets: dict[str, set[str]] = {}  # by the path of a Makefile or justfile
        self.task_tables: set[str] = set()  # under `tool` in pyproject.toml
        self._waiting = [("", command) for command in commands]
        seen: set[tuple[str, str]] = set()
        while self._waiting:
            if (item := self._waiting.pop()) not in seen and len(seen) < 2000:
                seen.add(item)
                self._follow(*item)

    def _text(self, path: str) -> str:
        return "" if path.startswith(("/", "..")) else (self._read(path) or "").removeprefix("\ufeff")

    def _follow(self, folder: str, script: str) -> None:
        for command in re.split(r"[;&|\n]+", re.sub(r"\$[({]MAKE[)}]", "make", script)):
            words = [word.lstrip("@") for word in words_of(command)]
            if words[:1] == ["echo"]:
                continue
            self.words.update(words, map(posixpath.basename, words))
            here = folder
            for previous, word in pairwise(["", *words]):
                if previous in ("cd", "-C", "--prefix", "--dir", "--cwd"):
                    here = _join(folder, word)
                    folder = here if previous == "cd" else folder
                self._note_file(folder, previous, word)
            for at, word in enumerate(words[:20]):
                self._follow_tool(here, posixpath.basename(word), words[at + 1 :])

    def _note_file(self, folder: str, previous: str, word: str) -> None:
        path, name = _join(folder, word), posixpath.basename(word)
        is_test = covered(path, self._test_paths) and not name.startswith("run")
        is_checker = "." in name and _CHECKING.search(word) and not is_test
        is_program = "/" in word and "." not in name and (not previous or previous in ("sh", "bash", "exec"))
        if previous == "-m":
            endings = (".py", "/__init__.py", "/__main__.py")
            self.shadows |= {f"{root}{word}{ending}" for root in ("", "src/") for ending in endings}
        if previous in _CONFIG_OPTIONS and name not in _SHARED_FILES:
            self.files.add(path)
        elif word.endswith((".sh", ".bash")) or (is_program and word not in _WRAPPERS):
            self.files.add(path)
            self._waiting.append((folder, "\n".join(code_lines(self._text(path)))))
        elif (_INTERPRETER.fullmatch(previous) or not previous) and is_checker:
            self.files.add(path)
            self._note_words(self._text(path))

    def _note_words(self, text: str) -> None:
        """For programs that cannot be followed command by command."""
        self.words.update(re.findall(r"[\w-]+", "\n".join(code_lines(text))))

    def _follow_tool(self, folder: str, tool: str, arguments: list[str]) -> None:
        if tool in _SCRIPT_RUNNERS:
            called = ["test" if word == "t" else word for word in arguments]
            self.scripts.update(called, _INSTALL_SCRIPTS if {"ci", "install", "i"} & set(called) else ())
            try:
                scripts = scripts_reached(self._text(_join(folder, "package.json")), called)
            except (ValueError, AttributeError, TypeError, RecursionError):
                return  # the command fails by itself
            self._waiting += [(folder, script) for script in scripts.values()]
        elif tool in RECIPE_FILES:
            self._follow_recipes(folder, tool, arguments)
        elif tool == "tox":
            chosen = [name for option, names in pairwise(arguments) if option == "-e" for name in names.split(",")]
            sections = sections_of(self._text(_join(folder, "tox.ini")))
            chosen = chosen or re.findall(r"[\w.-]+", " ".join(sections.get("tox", [])))
            for section in ("testenv", *(f"testenv:{name}" for name in chosen)):
                self._waiting.append((folder, "\n".join(sections.get(section, []))))
        elif tool in ("nox", "pre-commit"):
            path = _join(folder, "noxfile.py" if tool == "nox" else ".pre-commit-config.yaml")
            self._note_words(self._text(path))
        elif tool in _TASK_TABLES:
            self.task_tables.add(_TASK_TABLES[tool])
            for heading, lines in sections_of(self._text(_join(folder, "pyproject.toml"))).items():
                if heading.startswith(f"tool.{_TASK_TABLES[tool]}") and heading.endswith(("scripts", "tasks")):
                    self._note_words("\n".join(line for line in lines if line.split()[0] in arguments))

    def _follow_recipes(self, folder: str, tool: str, arguments: list[str]) -> None:
        pairs = list(pairwise(["", *arguments]))
        names = [word for option, word in pairs if option == "-f"] or RECIPE_FILES[tool]
        targets = {word for option, word in pairs if option not in ("-f", "-C", "-j") and word[:1] != "-"} or {""}
        for path in (_join(folder, name) for name in names):
            text = self._text(path)
            included = re.findall(r"^-?include\s+([\w./-]+)", text, re.MULTILINE)
            parts = {path: text} | {_join(folder, name): self._text(_join(folder, name)) for name in included}
            reached = recipes_reached("\n".join(parts.values()), targets)
            for part in parts:
                self.targets.setdefault(part, set()).update(targets, reached)
            self._waiting += [(folder, recipe) for recipe in reached.values()]


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
