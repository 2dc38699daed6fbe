"""Read the plans that people already have. docs/import.md says what maps to what."""

from fsm.imports._formats import FORMATS, parse_plan, read_plan
from fsm.imports._plan import ImportedPlan, ImportedTask

__all__ = ["FORMATS", "ImportedPlan", "ImportedTask", "parse_plan", "read_plan"]
