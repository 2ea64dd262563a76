"""What an audit found, for a notebook, a terminal or a program."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

from course_utils.audit.codes import CODES
from course_utils.core.escaping import printable
from course_utils.display.tables import html_text

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Finding:
    """One fault that `audit` found, with its evidence, its fix and the chapter that explains it."""

    code: str
    severity: Severity
    evidence: str
    fix: str
    chapter: str
    rows: list[int] = field(default_factory=list, repr=False)
    """Every row that has it, counted from 0 in the data set that is trained on."""


class Skipped(NamedTuple):
    """A check that could not run, and why. It does not count as passed."""

    check: str
    reason: str


class CannotCheck(Exception):
    """A check raises this with the reason that it cannot run."""


class AuditError(ValueError):
    """Raised by `raise_on_errors`, with each error in its message."""


def finding(
    code: str, severity: Severity, evidence: str, rows: Iterable[int] = (), fix: str | None = None
) -> Finding:
    known = CODES[code]
    return Finding(
        code, severity, evidence, fix or known.fix, known.chapter, sorted({*map(int, rows)})
    )


def count_rows(rows: Iterable[int], total: int) -> str:
    """As in "2 of 40 rows (7, 39)"."""
    numbers = sorted(set(rows))
    return f"{len(numbers):,} of {total:,} rows ({_some(numbers)})"


def _some(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers[:4])) + ", …" * (len(numbers) > 4)


@dataclass(frozen=True, repr=False)
class Report:
    """What `audit` found, what passed and what it had to skip. Print it, or display it."""

    findings: list[Finding]
    skipped: list[Skipped]
    passed: list[str]
    """The codes that were looked for and not found. A skipped one is never among them."""
    scope: str
    """How much of the data was read."""

    @property
    def faults(self) -> list[str]:
        """The codes of the errors and the warnings."""
        return [found.code for found in self.findings if found.severity != "info"]

    def raise_on_errors(self) -> None:
        """Raise if any finding is an error."""
        if any(found.severity == "error" for found in self.findings):
            raise AuditError(repr(self))

    def to_json(self) -> str:
        """The whole report, as JSON text."""
        skipped = [entry._asdict() for entry in self.skipped]
        return json.dumps({**asdict(self), "skipped": skipped}, indent=2)

    def __repr__(self) -> str:
        lines = [self._headline()]
        for found in self.findings:
            lines += ["", _title(found), textwrap.indent(textwrap.fill(found.evidence, 92), "  ")]
            if found.fix:
                lines.append(textwrap.indent(found.fix, "    "))
        lines += ["", *self._skips()] * bool(self.skipped)
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{html_text(self._headline())}</b></p>"]
        for found in self.findings:
            parts.append(f"<p><b>{html_text(_title(found))}</b><br>{html_text(found.evidence)}</p>")
            if found.fix:
                parts.append(f'<pre style="margin:0 0 1em 2em">{html_text(found.fix)}</pre>')
        return "".join(parts + [f"<p>{html_text(line)}</p>" for line in self._skips()])

    def _headline(self) -> str:
        kinds = [found.severity for found in self.findings]
        return (
            f"Errors: {kinds.count('error')}. Warnings: {kinds.count('warning')}. Passed: "
            f"{len(self.passed)}. Skipped: {len(self.skipped)}. {self.scope}"
        )

    def _skips(self) -> list[str]:
        reasons = dict.fromkeys(reason for _, reason in self.skipped)
        return [
            f"Not checked: {', '.join(c for c, why in self.skipped if why == reason)}. {reason}"
            for reason in reasons
        ]


def _title(found: Finding) -> str:
    mark = {"error": "x", "warning": "!", "info": "·"}[found.severity]
    return f"{mark} {found.severity}: {found.code} (chapter {found.chapter[:2]})"
