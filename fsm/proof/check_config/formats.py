"""Settings files without what does not matter in them: comments, layout and quotes."""

import re
from typing import Any

from ast_grep_py import SgNode

from fsm.proof.check_config.reach import code_lines
from fsm.syntax.source import parse

_TOKEN = re.compile(r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|("(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|[\w.$-]+|[^\s,;])""")
_C_LIKE = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts", ".json", ".jsonc", ".gradle", ".kts", "Jenkinsfile")
_DEEPEST = 60


def tokens_of(text: str) -> list[str]:
    """For JavaScript, JSON with comments, Groovy and Kotlin."""
    return [token[1:-1] if token[0] in "'\"" and len(token) > 2 else token for token in _TOKEN.findall(text) if token]


def blocks_of(text: str, heading: re.Pattern[str]) -> list[list[str]]:
    """The tokens of each line that matches, with those of the lines up to where its brackets close."""
    blocks: list[list[str]] = []
    depth = 0
    code = _TOKEN.sub(lambda found: found[1] or "", text)
    for line in code.split("\n"):
        if depth <= 0 and not heading.search(line):
            continue
        if depth <= 0:
            depth = 0
            blocks.append([])
        tokens = tokens_of(line)
        blocks[-1] += tokens
        depth += sum((token in ("{", "[", "(")) - (token in ("}", "]", ")")) for token in tokens)
    return blocks


def yaml_of(text: str) -> Any:
    """Mappings, lists and strings. An alias stays its name."""
    root = parse("yaml", text)
    if root.find(kind="ERROR"):
        raise ValueError("not YAML")
    return _value(root, 0)


def _value(node: SgNode | None, depth: int) -> Any:
    if depth > _DEEPEST:
        raise ValueError("nested too deeply")
    if node is None:
        return ""
    kind = node.kind()
    if kind == "block_scalar":
        return "\n".join(line.strip() for line in node.text().split("\n")[1:] if line.strip())
    if kind.endswith("scalar") or kind == "alias":
        text = " ".join(node.text().split())
        return text[1:-1] if "quote" in kind else text
    inner = [child for child in node.children() if child.is_named() and child.kind() not in ("comment", "anchor")]
    if kind.endswith("mapping"):
        return {str(_value(pair.field("key"), depth + 1)): _value(pair.field("value"), depth + 1) for pair in inner}
    if kind.endswith("sequence") or (kind == "stream" and len(inner) > 1):
        return [_value(item, depth + 1) for item in inner]
    return _value(inner[-1] if inner else None, depth + 1)


def essence(path: str, text: str) -> object:
    if path.endswith((".yml", ".yaml")):
        return yaml_of(text)
    if path.endswith(_C_LIKE):
        return tokens_of(text)
    if path.endswith(".py"):  # indentation counts
        return [line.replace("'", '"') for line in code_lines(text)]
    return [" ".join(line.replace("=", " = ").split()) for line in code_lines(text)]
