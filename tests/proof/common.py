import fsm
from tests.evidence.cases import PYTEST


def checked(project, work, command=PYTEST, **options):
    project.write(work)
    return fsm.check(project, checks=[command], **options)


def weighed(report):
    return sorted({f"{finding.weight} {finding.code}" for finding in report.findings})


def only(report, code):
    (finding,) = (finding for finding in report.findings if finding.code == code)
    return finding
