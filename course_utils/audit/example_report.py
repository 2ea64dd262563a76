"""What a check of examples found, as text and as JSON."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from course_utils.audit.report import AuditError, Severity
from course_utils.core.escaping import printable
from course_utils.display.tables import show_table
from course_utils.tokens.overflow import Overflow


@dataclass(frozen=True)
class Remark:
    severity: Severity
    message: str
    rows: list[int]
    """Counted from 0 among the examples."""
    places: list[int]
    """The same, as lines or rows of the file."""


@dataclass(frozen=True)
class Advice:
    """Arguments for `encode`, and what they lose."""

    max_length: int
    overflow: Overflow
    examples_over: int
    tokens_lost: int
    targets_lost: int


@dataclass(frozen=True, repr=False)
class ExampleReport:
    examples: int
    columns: list[str]
    unused_columns: list[str]
    unit: str
    findings: list[Remark]
    lengths: dict[str, dict[str, int]] = field(default_factory=dict)
    advice: Advice | None = None
    first_example: dict[str, str] | None = None
    packing: dict[str, Any] | None = None
    plan: dict[str, Any] | None = None

    @property
    def has_errors(self) -> bool:
        return any(found.severity == "error" for found in self.findings)

    @property
    def usable_rows(self) -> list[int]:
        """Those with no error, for `Dataset.select`."""
        bad = {row for found in self.findings if found.severity == "error" for row in found.rows}
        return [row for row in range(self.examples) if row not in bad]

    def raise_on_errors(self) -> None:
        """Raise if any finding is an error."""
        if self.has_errors:
            raise AuditError(printable("\n".join(["Mend the data first.", *self._findings()])))

    def to_json(self) -> str:
        """The whole report, as JSON text."""
        return json.dumps(asdict(self), indent=2)

    def __repr__(self) -> str:
        parts = [f"{self.examples:,} examples with {self.columns}."]
        if self.unused_columns:
            parts[0] += f" Not used: {self.unused_columns!r:.200}."
        if self.advice and self.first_example:
            parts += [repr(show_table(self.lengths, "tokens")), _advice(self.advice)]
            parts.append(
                "The first example, as the model\n"
                + "\n".join(f"  {k}: {_brief(v)}" for k, v in self.first_example.items())
            )
        if self.packing:
            parts.append(
                f"Padded batches are {self.packing['padded_fill']:.0%} full. Packed, the examples "
                f"make {self.packing['rows']:,} rows, {self.packing['packed_fill']:.0%} full."
            )
        if self.plan:
            parts[-1] += (
                f"\nThe plan: {self.plan['total_updates']:,} updates of "
                f"{self.plan['examples_per_update']} examples, or about "
                f"{self.plan['tokens_per_update']:,.0f} tokens; {self.plan['passes']:.3g} epoch(s)."
            )
        return printable("\n\n".join([*parts, "\n".join(self._findings()) or "No findings."]))

    def _findings(self) -> list[str]:
        lines = [
            f"{found.severity}: {found.message} {len(found.rows):,} found, at {self._places(found)}"
            for found in self.findings
        ]
        return lines[:30] + [f"And {len(lines) - 30} more kinds."] * (len(lines) > 30)

    def _places(self, found: Remark) -> str:
        # Where cells run over several lines, a spreadsheet's rows are not the file's lines.
        places = [
            f"{place}" + f" (example {row + 1})" * (self.unit == "line" and place > row + 2)
            for row, place in zip(found.rows[:6], found.places, strict=False)
        ]
        return f"{self.unit} {', '.join(places)}{', …' * (len(found.rows) > 6)}"


def _advice(advice: Advice) -> str:
    if not advice.examples_over:
        return f"Use max_length={advice.max_length}. Every example fits."
    return (
        f'Use max_length={advice.max_length}, overflow="{advice.overflow}". It affects '
        f"{advice.examples_over:,} examples, and loses {advice.tokens_lost:,} tokens, "
        f"{advice.targets_lost:,} of them targets."
    )


def _brief(text: str) -> str:
    return repr(text) if len(text) <= 600 else f"{text[:300]!r} … {text[-300:]!r}"
