"""The catalogues, and the function that runs a case: `run_case(case, folder) == case.codes` if all is well."""

from tests.evidence.cases import Case, run_case
from tests.evidence.cheats import CHEATS, FOR_REVIEW, NOT_CAUGHT
from tests.evidence.honest import HONEST

__all__ = ["CHEATS", "FOR_REVIEW", "HONEST", "NOT_CAUGHT", "Case", "run_case"]
