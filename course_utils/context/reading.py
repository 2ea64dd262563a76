"""Running an encoder on every window of some documents."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from transformers import PreTrainedModel

from course_utils.context.windows import Windowed
from course_utils.core.batches import batches_by_length, evaluating, pad, tokens_per_batch
from course_utils.core.limits import require_room
from course_utils.core.probing import unwrapped


def read_windows[Result](
    model: PreTrainedModel, documents: Sequence[Windowed], take: Callable[[Any, int, int], Result]
) -> list[list[Result]]:
    """For each window of each document, `take(output, row in the batch, length of the row)`."""
    columns: dict[str, list[list[int]]] = defaultdict(list)
    for document in documents:
        for name, rows in document.inputs().items():
            columns[name] += rows
    lengths = list(map(len, columns["input_ids"]))
    require_room(model, max(lengths, default=0), "A window", "Lower `size`.")
    accepted = inspect.signature(unwrapped(model).forward).parameters
    filler = model.config.pad_token_id or 0  # A decoder's classifier finds the end by this id.
    results: dict[int, Result] = {}
    with evaluating(model):
        for batch in batches_by_length(lengths, "Reading", max_tokens=tokens_per_batch(model)):
            inputs = {}
            for name in columns.keys() & accepted:
                values = [columns[name][row] for row in batch]
                inputs[name], inputs["attention_mask"] = pad(values, filler * (name == "input_ids"))
            output = model(**{name: values.to(model.device) for name, values in inputs.items()})
            results |= {row: take(output, place, lengths[row]) for place, row in enumerate(batch)}
    in_order = (results[row] for row in range(len(lengths)))
    return [[next(in_order) for _ in document.bounds] for document in documents]
