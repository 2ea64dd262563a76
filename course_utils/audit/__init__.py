"""Finding the course's faults in someone's own run. `course_utils.audit` is the function."""

from course_utils.audit.example_report import ExampleReport
from course_utils.audit.examples import check_examples
from course_utils.audit.report import AuditError, Finding, Report, Skipped

__all__ = ["AuditError", "ExampleReport", "Finding", "Report", "Skipped", "check_examples"]
