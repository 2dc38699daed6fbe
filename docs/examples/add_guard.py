"""Give a repository a rule of its own. This file is the extension."""

import fsm


@fsm.guard("no-changelog", "Add a line to CHANGELOG.md.", waivable=True)
def changelog_is_updated(step: fsm.Step, event: fsm.events.Prove) -> str | None:
    """Every slice adds a line to CHANGELOG.md."""
    return None if step.added_lines.get("CHANGELOG.md") else f"{step.subject.id} leaves the changelog as it was."


GUARDS = {"prove": [changelog_is_updated]}

if __name__ == "__main__":
    import shutil

    from sample import BRIEF, CHECKS, model, repository

    with repository() as repo:
        flow = fsm.Workflow.open(repo)
        flow.init()
        shutil.copy(__file__, flow.root / "rules.py")
        policy = flow.root / ".agent/policy.toml"
        policy.write_text('extensions = ["rules.py"]\n' + policy.read_text())

        status = fsm.run(fsm.Workflow.start(repo, BRIEF, checks=CHECKS, confirm=True), worker=model)
        print(*status.reasons, sep="\n")
        assert "no-changelog" in [reason.code for reason in status.reasons]

        flow.waive("no-changelog", "This project has none.")
        flow.resume()
        assert fsm.run(repo, worker=model).state is fsm.RunState.DONE
