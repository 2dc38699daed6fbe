"""A worker made with Pydantic AI. Name a model, as in `anthropic:MODEL`, or leave it out for a scripted one."""

import asyncio
import sys
from pathlib import Path

from pydantic_ai import Agent, ModelRetry, RunContext, RunUsage, StructuredDict, UsageLimits
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from sample import BRIEF, CHECKS, model, repository

import fsm


def inside(turn: fsm.Turn, path: str) -> Path:
    """fsm cannot confine a function, so the tools keep to the turn's workspace themselves."""
    root = turn.directory.resolve()
    file = (root / path).resolve()
    if not file.is_relative_to(root) or ".git" in file.relative_to(root).parts:
        raise ModelRetry(f"{path} is not one of the project's files.")
    return file


def read(context: RunContext[fsm.Turn], path: str) -> str:
    """Give a file's text, or the names in a folder."""
    file = inside(context.deps, path)
    if not file.exists():
        raise ModelRetry(f"There is no {path}.")
    return "\n".join(sorted(child.name for child in file.iterdir())) if file.is_dir() else file.read_text()


def write(context: RunContext[fsm.Turn], path: str, text: str) -> str:
    """Create or replace a file."""
    file = inside(context.deps, path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return "Written."


def shell(context: RunContext[fsm.Turn], command: str) -> str:
    """Run a command in the project's root."""
    ran = context.deps.run(command)
    return f"Exit code {ran.exit_code}\n{(ran.stdout + ran.stderr)[-10_000:]}"


def scripted(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """In a model's place: it calls `write` for each file, and then hands in the report."""
    prompt = next(str(part.content) for part in messages[0].parts if isinstance(part, UserPromptPart))
    report, files = model.reply(prompt)
    if files and len(messages) == 1:
        return ModelResponse([ToolCallPart("write", {"path": path, "text": text}) for path, text in files.items()])
    return ModelResponse([ToolCallPart(info.output_tools[0].name, report)])


async def worker(turn: fsm.Turn) -> object:
    agent = Agent(
        sys.argv[1] if sys.argv[1:] else FunctionModel(scripted),
        deps_type=fsm.Turn,
        tools=[read, write, shell] if turn.runs_code else [read],
        output_type=StructuredDict(turn.schema, name="report"),
    )
    used = RunUsage()
    result = await agent.run(turn.prompt, deps=turn, usage=used, usage_limits=UsageLimits(request_limit=100))
    cached = used.cache_read_tokens
    turn.add_usage(input=used.input_tokens - cached, cached=cached, output=used.output_tokens)
    return result.output


with repository() as repo:
    flow = fsm.Workflow.start(repo, BRIEF, checks=CHECKS, confirm=True)
    status = asyncio.run(fsm.arun(flow, worker=worker, progress=print))
    assert status.state is fsm.RunState.DONE, status.reasons
    assert "hello" in (repo / "greeting.txt").read_text()
