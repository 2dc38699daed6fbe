"""A Markdown brief's statements keep the words that give them their meaning."""

import pytest

from fsm.errors import InputError
from fsm.inputs.brief import parse_brief

OUT = ("Out: billing", "Out: mail")


def brief(text):
    return parse_brief(f"# Export\n\n## Acceptance\n- It works.\n\n## Scope\n{text}", "BRIEF.md")


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        ("### In\n- orders\n### Out\n- billing\n- mail", ("In: orders", *OUT)),
        ("### Out\n#### Ever\n- billing\n#### Now\n- mail", ("Out: Ever: billing", "Out: Now: mail")),
        ("**In**\n- orders\n\n**Out:**\n\nbilling\n\nmail", ("In: orders", *OUT)),
        ("Out:\n- billing\n- mail\n\nOrders are in.", (*OUT, "Orders are in.")),
        ("- Out\n  - billing\n  - mail\n- orders", (*OUT, "orders")),
        ("<details>\n<summary><b>Out</b></summary>\n\n- billing\n- mail\n\n</details>\n\norders", (*OUT, "orders")),
        ("<details><summary>Out</summary>\nbilling\n</details>", OUT[:1]),
        ("<table><tr><td>No mail</td></tr></table>", ("<table><tr><td>No mail</td></tr></table>",)),
        ("### Orders only\n### No mail", ("Orders only", "No mail")),
        ("### Out\n### In\n- orders\n### No mail", ("Out", "In: orders", "No mail")),
        ("### Out\n```\nbilling\n```", OUT[:1]),
        ("<!-- Fill this in. -->\nSome orders.\n- new ones", ("Some orders.", "new ones")),
        ("[spec]: docs/spec.md", ("[spec]: docs/spec.md",)),
    ],
)
def test_headings_lead_ins_and_html_are_kept(text, scope):
    assert brief(text).scope == scope


def test_a_label_ends_with_its_section():
    read = brief("### Out\n- billing\n## Risks\n- Slow.\n## Notes\n### Style\nPlain.")
    assert (read.risks, read.mission) == (("Slow.",), "Export\n\nNotes\n\nStyle\n\nPlain.")


def test_a_long_label_over_many_items_is_refused():
    with pytest.raises(InputError, match="limit"):
        brief(f"### {'x' * 100_000}\n" + "- a\n" * 2_000)
