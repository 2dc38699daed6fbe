"""Which part of a brief a heading opens, in the words that people use."""

import re
from typing import NamedTuple

EXCLUDED = "excluded"  # it goes to the scope, and so does all that is under it
REQUIREMENTS = "requirements"  # the acceptance statements of a brief that has no others

_ACCEPTANCE = r"(?:acceptance|success|exit|completion) (?:criteri(?:a|on)|scenarios?|checklist)|definition of done"
# These words say no more than the part's name does.
_PLAIN = {
    "mission": r"mission|goal",
    "acceptance": rf"{_ACCEPTANCE}|acceptance(?: tests)?|(?:it s |we re )?(?:done|complete) (?:when|means)|dod|acs?",
    "scope": r"scope",
    "constraints": r"constraints?",
    "risks": r"risks?",
    REQUIREMENTS: r"(?:functional )?requirements",
}
# These stay in front of each statement.
_TELLING = {
    "mission": r"open questions",
    "acceptance": rf"(?:{_ACCEPTANCE}) (?:for|of) .+",
    "scope": r"in scope|scope (?:and )?(?:boundaries|non goals|out of scope)",
    "constraints": r"(?:technical |design )constraints|constraints (?:and )?\w+|guardrails|non functional requirements",
    "risks": r"(?:known|key) risks|risks? (?:and )?(?:mitigations?|assumptions|dependencies|open questions)",
    EXCLUDED: (
        r"(?:explicitly )?(?:out of|not in) scope(?: for .+)?|non ?goals?(?: out of scope)?|exclu(?:ded|sions)"
        r"|not (?:in|for) (?:this \w+|v\d+|now)|(?:won t|will not) (?:do|have)|not (?:doing|included|required)"
        r"|later|deferred|future(?: work| enhancements| improvements| considerations)?|nice to haves?|stretch goals?"
    ),
}
_NUMBER = re.compile(r"^\W*(?:\d+(?:\.\d+)*[.)]?|[a-z][.)]|[ivx]+[.)])\s+|:[a-z_]+:")
_TEMPLATE_HINT = re.compile(r"\((?:mandatory|required|dod|acs?)\)")
_ASIDE = re.compile(r"\(.*\)|(?::|\s[-\u2013\u2014])\s.*\w.*")


class Opens(NamedTuple):
    part: str = ""
    is_plain: bool = False


def opened_by(heading: str) -> Opens:
    if len(heading) > 200:
        return Opens()
    whole = _TEMPLATE_HINT.sub("", _NUMBER.sub("", heading.lower()))
    for text in (whole, _ASIDE.sub("", whole)):
        words = " ".join(re.findall(r"[^\W_]+", text))
        for names in (_PLAIN, _TELLING):
            if part := next((part for part, pattern in names.items() if re.fullmatch(pattern, words)), ""):
                return Opens(part, names is _PLAIN and text == whole)
    return Opens()
