"""Making one example fit: by cutting what matters least, or by windows that lose nothing."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from course_utils.context.truncation import Keep, cut_text, truncate_row
from course_utils.context.windows import window_row
from course_utils.core.rows import IGNORE, Row
from course_utils.examples.shapes import (
    CHAT,
    TEXT,
    Example,
    ExampleError,
    answer_indices,
    chat_turns,
)
from course_utils.tokens.labelling import Labeller, labeller_for


class Shortener:
    """Prompts are cut as text and formatted again, so a template's markers always survive."""

    def __init__(self, labeller: Labeller, max_length: int, keep: Keep | None, overlap: int | None):
        self.labeller = labeller
        self.format = labeller.format
        self.max_length = max_length
        self.keep = keep
        self.overlap = overlap

    def truncate(self, example: Example, rows: list[Row]) -> list[Row]:
        if self.labeller.shape == TEXT:
            keep = self.keep or "head"
            cut = [truncate_row(rows[0], self.max_length, keep, len(self.format.opening))]
        elif len(rows) == 1:
            cut = self._cut(example, rows, self.labeller)
        else:
            cut = [
                piece
                for turn, row in zip(self._one_per_answer(example), rows, strict=True)
                for piece in self._cut(turn, [row], self._last_answer)
            ]
        if not all(map(self.targets, cut)):
            raise ExampleError(
                f"the prompt's format alone fills max_length={self.max_length}, so no cut leaves "
                "a target. Raise `max_length`."
            )
        return cut

    def window(self, example: Example, rows: list[Row]) -> tuple[list[Row], int]:
        """The windows, and how many tokens are in none of them."""
        if self.labeller.shape == TEXT or self.labeller.loss_on == "everything":
            return [w for row in rows for w in self._slide(row, len(self.format.opening))], 0
        if self.labeller.shape != CHAT:
            return self._slide(rows[0], _first_target(rows[0])), 0
        # Each answer follows its own question, and as many of the turns before as fit.
        turns = list(self._one_per_answer(example))
        recent = [self._recent_turns(turn, self._last_answer)[1][0] for turn in turns]
        windows: list[Row] = []
        for row in recent:
            if row.length > self.max_length:
                windows += self._slide(row, _first_target(row))
            elif windows and row.input_ids[: windows[-1].length] == windows[-1].input_ids:
                earlier = windows.pop().labels
                windows.append(Row(row.input_ids, earlier + row.labels[len(earlier) :]))
            else:
                windows.append(row)
        is_all_kept = self.labeller.loss_on == "answers"
        return windows, 0 if is_all_kept else rows[0].length - recent[0].length

    def targets(self, row: Row) -> int:
        """Nothing predicts the first token of a decoder's row."""
        return row.targets - (not self.format.encoder_decoder and row.labels[0] != IGNORE)

    def _slide(self, row: Row, prompt: int) -> list[Row]:
        room = self.max_length - prompt
        # With no prompt, a window needs one old token from which to predict its first target.
        overlap = max(room // 4 if self.overlap is None else self.overlap, not prompt)
        if room <= overlap:
            raise ExampleError(
                f"the prompt, which every window repeats, takes {prompt} of max_length="
                f"{self.max_length}, and the overlap is {overlap}, so a window makes no progress. "
                + ("Lower `overlap`." if room > 1 else "Use `overflow='truncate'`, which cuts it.")
            )
        return list(filter(self.targets, window_row(row, self.max_length, overlap, prompt)))

    def _cut(self, example: Example, rows: list[Row], labeller: Labeller) -> list[Row]:
        """Drop old turns, then cut the context, then the rest of the prompt, then the answer."""
        example = dict(example)
        if labeller.shape == CHAT and self._excess(rows) > 0:
            example, rows = self._recent_turns(example, labeller)
        if example.get("context") and self._excess(rows) > 0:
            spared = labeller.one({**example, "context": ""})
            floor = 0 if self._excess(spared) <= 0 else self.max_length // 4
            rows = self._cut_field(example, example, "context", floor, rows, labeller)
        # If the answer must be cut too, each part of the prompt keeps up to a quarter of the row.
        for floor in (max(1, self.max_length // 4), 1):
            for holder, name in self._prompt_fields(example):
                rows = self._cut_field(example, holder, name, floor, rows, labeller)
            if all(self._prompt_length(row) <= self.max_length for row in rows):
                return [Row(*(field[: self.max_length] for field in row)) for row in rows]
        return [Row([0], [IGNORE])]

    def _cut_field(
        self,
        example: Example,
        holder: dict[str, Any],
        name: str,
        floor: int,
        rows: list[Row],
        labeller: Labeller,
    ) -> list[Row]:
        """Shorten `holder[name]`, a part of `example`, until the rows fit or it is at `floor`."""
        keep: Keep = self.keep or ("head" if name == "context" else "both")
        literal = self.format.literal
        while (excess := self._excess(rows)) > 0:
            text = holder[name]
            (tokens,) = (literal.tokens if self.format.rendered else literal.plain_tokens)([text])
            shorter = cut_text(text, tokens, max(floor, len(tokens.ids) - excess), keep)
            if floor and not shorter.strip():
                shorter = text.strip()[:1]
            if shorter == text:
                break
            holder[name] = shorter
            rows = labeller.one(example)
        return rows

    def _prompt_fields(self, example: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
        """The texts that lead up to the answer, longest first."""
        if "messages" in example:
            example["messages"] = turns = chat_turns(example["messages"])  # Copies, to cut.
            fields = [(turn, "content") for turn in turns if turn["role"] != "assistant"]
        else:
            fields = [(example, n) for n in ("context", "question", "prompt") if example.get(n)]
        return sorted(fields, key=lambda field: -len(field[0][field[1]]))

    def _recent_turns(self, chat: Example, labeller: Labeller) -> tuple[dict[str, Any], list[Row]]:
        """Drop the oldest exchanges whole. The system message and the last exchange stay."""
        turns = chat_turns(chat["messages"])
        turns = turns[: answer_indices(turns)[-1] + 1]
        roles = [turn["role"] for turn in turns]
        system = next(i for i, role in enumerate(roles) if role not in ("system", "developer"))
        starts = [system] + [
            i
            for i in range(system + 1, len(roles))
            if roles[i - 1 : i + 1] == ["assistant", "user"]
        ]

        def since(start: int) -> dict[str, Any]:
            return {**chat, "messages": turns[:system] + turns[start:]}

        # Each exchange has several tokens, so no more than this many can fit.
        starts = starts[-max(1, self.max_length // 2) :]
        first = bisect_left(
            starts[:-1], True, key=lambda start: self._excess(labeller.one(since(start))) <= 0
        )
        return since(starts[first]), labeller.one(since(starts[first]))

    def _one_per_answer(self, chat: Example) -> Iterator[Example]:
        for index in self.labeller.graded_answers(chat["messages"]):
            yield {**chat, "messages": chat["messages"][: index + 1]}

    def _excess(self, rows: list[Row]) -> int:
        return max(len(row.input_ids) for row in rows) - self.max_length

    def _prompt_length(self, row: Row) -> int:
        """What must fit for one target to be left."""
        return len(row.input_ids) if self.format.encoder_decoder else _first_target(row) + 1

    @cached_property
    def _last_answer(self) -> Labeller:
        return labeller_for(self.format, CHAT, "last_answer")


def _first_target(row: Row) -> int:
    return next(place for place, label in enumerate(row.labels) if label != IGNORE)
