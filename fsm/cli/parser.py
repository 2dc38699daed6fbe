"""Every command and flag. A handler is named as `module:function`, and imported only when it is called."""

from argparse import SUPPRESS, ArgumentParser, _ActionsContainer, _SubParsersAction
from typing import Any

from fsm.protocol.states import Kind, Lane, SliceState

HOSTS = ("claude", "codex", "cursor", "pi", "opencode", "gemini")
EXIT_CODES = "Exit codes: 0 fine, 1 refused or failed check, 2 bad usage or input, 3 waiting for a person."
STASH = "where your uncommitted edits are in the way of a landing, stash them and apply them again"
ISOLATE = "land slices on a branch of the run's own, and leave yours as it is"


def _common(parser: _ActionsContainer) -> None:
    parser.add_argument("-C", dest="directory", metavar="DIR", default=SUPPRESS, help="act as if started in DIR")
    parser.add_argument("--json", action="store_true", default=SUPPRESS, help="print the result as JSON")


def _commands_of(parser: ArgumentParser) -> "_SubParsersAction[ArgumentParser]":
    return parser.add_subparsers(required=True, metavar="COMMAND", parser_class=ArgumentParser)


class _Group:
    def __init__(self, commands: "_SubParsersAction[ArgumentParser]") -> None:
        self._commands = commands
        self.listed: dict[str, str] = {}

    def add(self, name: str, handler: str, about: str) -> "_Command":
        parser = self._commands.add_parser(
            name, help=about, description=f"{about[0].upper()}{about[1:]}.", allow_abbrev=False
        )
        self.listed[name] = about
        parser.set_defaults(handler=handler)
        _common(parser)
        return _Command(parser)


class _Command:
    def __init__(self, parser: ArgumentParser) -> None:
        self.parser = parser

    def takes(self, name: str, about: str, **options: Any) -> "_Command":
        self.parser.add_argument(name, help=about, **options)
        return self

    def flag(self, name: str, about: str) -> "_Command":
        return self.takes(name, about, action="store_true")

    def many(self, name: str, metavar: str, about: str, **options: Any) -> "_Command":
        return self.takes(name, f"{about} (repeatable)", metavar=metavar, action="append", **options)

    def one_of(self, name: str, choices: Any, about: str, **options: Any) -> "_Command":
        return self.takes(name, about, choices=[str(choice) for choice in choices], type=str.lower, **options)


def _start(group: _Group) -> None:
    check = group.add("check", "check:check", "prove a branch, a pull request or the working tree; needs no set-up")
    check.takes("range", "BASE..HEAD, or BASE for the working tree (default: where the branch began)", nargs="?")
    check.many("--check", "COMMAND", "instead of the base's policy, or the project's usual test command")
    check.one_of("--kind", Kind, "what must be seen before and after").flag("--staged", "take the index, not the files")
    check.one_of("--format", ("text", "markdown", "sarif"), "of the report (default: text)", default="text")
    check.takes("--sarif", "also write SARIF to this file", metavar="FILE")
    do = group.add("do", "do:do", "go from one sentence to one proved commit; needs no set-up")
    do.takes("request", "what to do", nargs="+").many("--check", "COMMAND", "instead of the policy's, or the usual one")
    do.many("--worker", "WORKER", "a name in the policy, CLI[:MODEL] or a shell command, in order of fallback")
    do.flag("--stash", STASH)
    start = group.add("start", "mission:start", "propose a mission from a brief")
    start.takes("brief", "a Markdown, TOML or JSON file, or one sentence (default: BRIEF.md)", nargs="?")
    start.many("--accept", "TEXT", "an acceptance statement, which makes the sentence a whole brief")
    start.many("--check", "COMMAND", "a repository check, instead of the policy's")
    start.flag("--yes", "confirm without being asked").flag("--stash", STASH).flag("--isolate", ISOLATE)
    start.flag("--amend", "change the brief at any time: a sentence is added to it, a whole brief replaces it")
    start.many("--drop", "ID", "with --amend: take this acceptance statement out, such as B2")
    run = group.add("run", "running:run", "work until the run ends or needs a person")
    run.many("--worker", "WORKER", "a name in the policy, CLI[:MODEL] or a shell command, in order of fallback")
    run.takes("--jobs", "how many workers at once (default: the policy's)", metavar="N", type=int)
    run.flag("--once", "stop after one slice").flag("--stash", STASH).flag("--isolate", f"on a board: {ISOLATE}")
    group.add("status", "status:status", "say where the run is, what is in the way, and what comes next")


def _watch(group: _Group) -> None:
    board = group.add("board", "board:board", "serve the board as a local page")
    board.takes("--port", "on loopback (default: any free one)", type=int, default=0)
    board.flag("--no-browser", "only print the address")
    board.takes("--export", "write one static page instead", metavar="FILE", nargs="?", const="board.html")
    group.add("why", "inspection:why", "say what the run waits for, or what was last refused")
    log = group.add("log", "inspection:log", "list the recorded steps")
    log.takes("--slice", "only this slice's", metavar="ID").takes("--last", "only the last N", metavar="N", type=int)
    log.takes("--follow", "print the output of this slice's workers as it comes", metavar="ID")


def _turns(group: _Group) -> None:
    claim = group.add("next", "running:next_turn", "claim the turn that is due, and print its prompt and key")
    claim.takes("--as", "who takes it; nobody grades their own work", dest="claimant", metavar="NAME", default="shell")
    claim.takes("--role", "refuse unless it is this role's turn")
    claim.takes("--slice", "take this slice's turn (default: the first that is due)", metavar="ID", default="")
    claim.takes("--family", "your model's family, for the full lane", default="")
    claim.flag("--quick", "print the quick reference, not the full prompt")
    claim.flag("--take-over", "end the turn that someone else holds")
    trial = group.add("try", "trying:try_work", "check a slice's edits against the rules that run no test")
    trial.takes("slice", "its id (default: this workspace's, or the only one)", nargs="?", default="")
    submit = group.add("submit", "running:submit", "hand in the report for a claimed turn")
    submit.takes("report", "the report's file, or - for standard input (the default)", nargs="?", default="-")
    submit.takes("--key", "the key that `fsm next` printed", required=True)
    group.add("schema", "reference:schema", "print a report's JSON Schema").takes("name", "default: all", nargs="?")
    group.add("mcp", "hosts:mcp", "serve the protocol to an agent over MCP, on stdio")


def _acts(group: _Group) -> None:
    confirm = group.add("confirm", "mission:confirm", "confirm the brief, the proposed checks or a changed policy")
    confirm.flag("--yes", "do not ask").flag("--stash", STASH)
    approve = group.add("approve", "acts:approve", "let a slice through its gate")
    approve.takes("slice", "its id").takes("--note", "kept in the receipt", default="")
    reject = group.add("reject", "acts:reject", "send a slice back from its gate")
    reject.takes("slice", "its id").takes("--reason", "becomes a criterion of the next attempt", required=True)
    for decision in (approve, reject):
        decision.takes("--commit", "the commit that you read: refuse if another one waits", metavar="SHA")
    answer = group.add("answer", "acts:answer", "answer a role's question").takes("text", "the answer", nargs="+")
    answer.takes("--slice", "whose question, if several have one", metavar="ID", default="")
    waive = group.add("waive", "acts:waive", "accept a refusal that may be waived, on the record")
    waive.takes("code", "the refusal's code").takes("--reason", "kept in the receipts", required=True)
    waive.takes("--slice", "for this slice only, not the whole run", metavar="ID", default="")
    concern = _Group(_commands_of(group.add("concern", "", "read or close what evaluators noted in passing").parser))
    concern.add("list", "concerns:list_concerns", "list the open concerns").flag("--all", "also the closed ones")
    close = concern.add("close", "concerns:close", "close concerns, on the record")
    close.takes("ids", "the concerns", nargs="+", metavar="ID").takes("--reason", "kept with them", required=True)
    group.add("park", "acts:park", "stop the run so that it can be resumed")
    group.add("resume", "acts:resume", "go on with a parked, blocked or waiting run")
    group.add("cancel", "acts:cancel", "end the run; commits and the plan stay")


def _task_fields(command: _Command) -> _Command:
    command.takes("--spec", "what the implementer should know", metavar="TEXT")
    command.one_of("--kind", Kind, "what must be seen before and after").one_of("--lane", Lane, "who must agree")
    command.many("--criterion", "TEXT", "an acceptance criterion", dest="criteria")
    command.many("--surface", "PATH", "a file, directory or glob that may change", dest="surfaces")
    command.many("--test-path", "PATH", "where its tests are", dest="test_paths")
    command.many("--command", "COMMAND", "verifies the criteria", dest="commands")
    command.many("--lock", "PATH", "must not change", dest="locked_paths")
    command.many("--decision", "TEXT", "must not be revisited", dest="locked_decisions")
    command.many("--allow", "CODE", "gate-edited, tests-lost, old-test-fails or new-suppression")
    return command.many("--needs", "ID", "must be done first").takes("--priority", "higher runs first", type=int)


def _plan(group: _Group) -> None:
    plan = _Group(_commands_of(group.add("plan", "", "read or change the plan, also while a run is going").parser))
    add = _task_fields(plan.add("add", "plan:add", "add a slice to scope").takes("title", "its goal, in one line"))
    add.takes("--id", "a short name").flag("--release", "release it at once").flag("--backlog", "only note it")
    edit = _task_fields(plan.add("edit", "plan:edit", "replace a slice's fields; an empty value clears a list"))
    edit.takes("id", "the slice").takes("--title", "its goal").flag("--amend", "change the contract being implemented")
    link = plan.add("link", "plan:link", "make a slice wait for others").takes("id", "the slice that waits")
    link.takes("needs", "what it waits for", nargs="+").flag("--remove", "take these edges away")
    for name, about in {
        "release": "move slices to todo, where a run may take them",
        "withdraw": "move slices from todo back to scope",
        "cancel": "drop slices",
    }.items():
        plan.add(name, f"plan:{name}", about).takes("ids", "the slices", nargs="+", metavar="ID")
    comment = plan.add("comment", "plan:comment", "post a comment, which reaches the worker's prompt")
    comment.takes("id", "the slice").takes("text", "the comment", nargs="+")
    plan.add("list", "plan:list_slices", "list the slices").one_of("--state", SliceState, "only these")
    plan.add("show", "plan:show", "show one slice with its attempts, turns and comments").takes("id", "the slice")
    imported = plan.add("import", "plan:import_file", "bring in a plan as drafts, or update one that was imported")
    imported.takes("file", "the plan: a file, or an exported folder")
    imported.flag("--force", "where both sides changed a field, take the file's")
    imported.takes("--format", "an importer's name (default: by content)", metavar="NAME", type=str.lower)
    export = plan.add("export", "plan:export", "write the brief, the plan and the backlog as text")
    export.takes("file", "a folder, or one .toml file (default: standard output)", nargs="?")
    export.flag("--force", "overwrite the file's edits that were not imported")
    export.takes("--part", "only one of N parts that have no edge between them", metavar="K/N")


def _results(group: _Group) -> None:
    verify = group.add("verify", "inspection:verify", "check the policy and the saved state, or commits")
    verify.flag("--stop", "also check what a mission needs to end")
    verify.flag("--repair", "keep a damaged journal aside, and go on from its last good entry")
    verify.takes("--range", "check these commits against their receipts; needs no journal", metavar="A..B")
    verify.flag("--rerun", "with --range: run their commands again")
    summary = group.add("summary", "summary:summary", "print a pull request's description in Markdown")
    summary.takes("range", "BASE..HEAD (default: from where the branch began)", nargs="?")
    group.add("stats", "stats:statistics", "sum up the receipts")


def _set_up(group: _Group) -> None:
    group.add("demo", "demo:demo", "watch a scripted mission get caught, get killed and finish").takes(
        "--keep", "make the repository in this new folder, and keep it", metavar="DIR"
    )
    group.add("init", "mission:init", "write .agent/policy.toml, unless there is one")
    group.add("doctor", "doctor:doctor", "probe git and the agent CLIs, try the checks, and say what to fix")
    group.add("install", "hosts:install", "add fsm's commands to an agent").one_of("host", HOSTS, "the agent")
    group.add("uninstall", "hosts:uninstall", "take out what install added").one_of("host", HOSTS, "the agent")
    completion = group.add("completion", "reference:completion", "print a shell's completion script")
    completion.one_of("shell", ("bash", "zsh", "tcsh"), "the shell")
    group.add("version", "reference:version", "print the version")


def _extend(group: _Group) -> None:
    diagram = group.add("diagram", "diagram:diagram", "draw both lifecycles, with this repository's guards and stages")
    diagram.takes("--out", "a folder (default: diagrams); - prints the overview", metavar="DIR", default="diagrams")
    diagram.many("--format", "FORMAT", "mermaid, dot or svg", choices=("mermaid", "dot", "svg"), type=str.lower)
    diagram.flag("--live", "mark where the run and its slices are, in files named *.live.*")
    diagram.flag("--check", "write nothing, and fail if the files are stale")
    explore = group.add("explore", "reference:explore", "check every reachable state of the machines, within bounds")
    for name in ("slices", "judges", "reopenings", "disturbances"):
        explore.takes(f"--{name}", "a bound of the search", type=int, metavar="N")
    explore.takes("--jobs", "how many slices may be in flight at once", metavar="N", type=int)
    explore.takes("--machines", "your extended machines", metavar="MODULE:NAME")
    explore.takes("--examples", "your tasks and work, as `fsm.testing.Examples`", metavar="MODULE:NAME")


# A command is added through the group that its job gets, so `fsm --help` cannot leave one out.
JOBS = {
    "Start here": _start,
    "Watch a run": _watch,
    "Decide": _acts,
    "Plan": _plan,
    "Review the results": _results,
    "Set up": _set_up,
    "Take turns by hand, or from an agent": _turns,
    "Extend": _extend,
}


class _Parser(ArgumentParser):
    """argparse lists subcommands in one block only."""

    jobs: dict[str, dict[str, str]]

    def format_help(self) -> str:
        page = ArgumentParser(self.prog, "%(prog)s [-C DIR] [--json] COMMAND ...", self.description, add_help=False)
        page.epilog = self.epilog
        for job, commands in self.jobs.items():
            section = page.add_argument_group(job)
            for name, about in commands.items():
                section.add_argument(name, help=about)
        options = page.add_argument_group("Options of every command")
        options.add_argument("-h", "--help", action="help", help="show a command's arguments")
        _common(options)
        return page.format_help()


def build_parser() -> _Parser:
    parser = _Parser(
        prog="fsm",
        description="Makes a coding agent's long job finish for real. Try `fsm demo`.",
        epilog=EXIT_CODES,
        allow_abbrev=False,
    )
    _common(parser)
    commands = _commands_of(parser)
    parser.jobs = {}
    for job, add_commands in JOBS.items():
        group = _Group(commands)
        add_commands(group)
        parser.jobs[job] = group.listed
    return parser
