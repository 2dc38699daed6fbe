"""A counterexample as a test: the calling test once more, with `replay=` added to its call."""

import ast
import inspect
import json
import textwrap
import zlib
from collections.abc import Sequence
from types import FrameType

_MARK = "__the_choices__"


def as_a_test(caller: FrameType, choices: Sequence[str]) -> str:
    listed = "[\n" + "".join(f"        {json.dumps(label, ensure_ascii=False)},\n" for label in choices) + "    ]"
    found = _test_and_call(caller)
    if found is None:
        return f"To replay it, add this to the call:\n\n    replay={listed}"
    test, call = found
    call.keywords = [one for one in call.keywords if one.arg != "replay"] + [ast.keyword("replay", ast.Name(_MARK))]
    test.name += f"_{zlib.crc32(listed.encode()):08x}"
    return f"To keep it, paste this beside the test:\n\n{ast.unparse(test).replace(_MARK, listed)}"


def _test_and_call(caller: FrameType) -> tuple[ast.FunctionDef, ast.Call] | None:
    """None unless the caller is a test function at the top of its file."""
    code = caller.f_code
    if not code.co_qualname.startswith("test") or "." in code.co_qualname:
        return None
    try:
        lines, first = inspect.getsourcelines(code)
    except OSError:
        return None
    test, at = ast.parse(textwrap.dedent("".join(lines))).body[0], inspect.getframeinfo(caller).positions
    end = at and at.end_lineno and (at.end_lineno - first + 1, at.end_col_offset)
    calls = (node for node in ast.walk(test) if isinstance(node, ast.Call))
    call = next((call for call in calls if (call.end_lineno, call.end_col_offset) == end), None)
    return (test, call) if call and isinstance(test, ast.FunctionDef) else None
