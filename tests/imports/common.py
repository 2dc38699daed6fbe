import json
from pathlib import Path

from fsm.imports import parse_plan

SAMPLES = {path.stem: path for path in sorted((Path(__file__).parent / "samples").iterdir())}


def sample(format):
    return SAMPLES[format].read_text(encoding="utf-8")


def by_id(plan):
    return {task.id: task for task in plan.tasks}


def needs(plan):
    return {task.id: set(task.needs) for task in plan.tasks}


def noted(plan, *words):
    return any(all(word in note for word in words) for note in plan.notes)


def markdown(*lines, name="tasks.md"):
    return parse_plan("\n".join(lines), name)


def task_master(*tasks):
    return parse_plan(json.dumps({"tasks": tasks}), "tasks.json")


def issue(id, *links, **fields):
    dependencies = [{"type": kind, "depends_on_id": target} for kind, target in links]
    return {"id": id, "title": f"Issue {id}", "dependencies": dependencies, **fields}


def beads(*issues):
    return parse_plan("\n".join(json.dumps(item, ensure_ascii=False) for item in issues), "issues.jsonl")
