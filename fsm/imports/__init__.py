"""Read the plans that people already have. docs/import.md says what maps to what."""

from fsm.imports._formats import FORMATS, parse_plan, read_any, read_plan
from fsm.imports._plan import ImportedPlan, ImportedTask
from fsm.imports._plugins import Importer, SourceTask

__all__ = ["FORMATS", "ImportedPlan", "ImportedTask", "Importer", "SourceTask", "parse_plan", "read_any", "read_plan"]
