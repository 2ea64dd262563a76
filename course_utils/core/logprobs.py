"""Log-probabilities at chosen positions, without paying for logits anywhere else."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from transformers import PreTrainedModel

from course_utils.core.batches import batches_by_length, evaluating, pad, tokens_per_batch
from course_utils.core.kernels import replaced_forwards
from course_utils.core.limits import require_room
from course_utils.core.rows import IGNORE
from course_utils.core.skipping import last_mlp_only_at


def states_and_logits_at(
    model: PreTrainedModel, where: torch.Tensor, **inputs: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    """The last hidden states and the logits, (count, ...), at the True cells of `where`.

    The output head sees only those positions. Whatever the model does after it, such as
    Gemma's soft cap, still applies.
    """
    states = []

    def select(_: Any, arguments: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor]:
        states.append(arguments[0][where.to(arguments[0].device)])
        return (states[0][None],)

    # Checkpointing may run the layer again in the backward pass, when the change is gone.
    is_rerun = model.training and torch.is_grad_enabled()
    with (
        model.get_output_embeddings().register_forward_pre_hook(select),
        replaced_forwards({} if is_rerun else last_mlp_only_at(model, where)),
    ):
        logits = model(**inputs, use_cache=False).logits[0]
    return states[0], logits


def logits_at(model: PreTrainedModel, where: torch.Tensor, **inputs: Any) -> torch.Tensor:
    return states_and_logits_at(model, where, **inputs)[1]


def label_log_probs(
    model: PreTrainedModel, rows: Iterable[Mapping[str, Any]], *, token_id: int | None = None
) -> list[torch.Tensor]:
    """For each row, the log-probability of each of its labels that the loss counts.

    Rows hold unpadded `input_ids` and unshifted `labels`. With `token_id`, it is that token's
    log-probability in each label's place.
    """
    rows = list(rows)
    encoder_decoder = model.config.is_encoder_decoder
    lengths = [len(row["input_ids"]) + encoder_decoder * len(row["labels"]) for row in rows]
    longest = max((len(row["input_ids"]) for row in rows), default=0)
    require_room(model, longest, "The longest row", "Use shorter rows or smaller windows.")
    scores: dict[int, torch.Tensor] = {}
    with evaluating(model):
        for batch in batches_by_length(lengths, "Scoring", max_tokens=tokens_per_batch(model)):
            ids, mask = pad([rows[row]["input_ids"] for row in batch], 0)
            labels, _ = pad([rows[row]["labels"] for row in batch], IGNORE)
            inputs = {"input_ids": ids, "attention_mask": mask}
            if encoder_decoder:
                inputs["decoder_input_ids"] = model.prepare_decoder_input_ids_from_labels(labels)
            else:  # Each position predicts the label to its right.
                labels = torch.nn.functional.pad(labels[:, 1:], (0, 1), value=IGNORE)
            where = labels != IGNORE
            targets = (
                labels[where] if token_id is None else torch.full_like(labels[where], token_id)
            )
            logits = logits_at(model, where, **{k: v.to(model.device) for k, v in inputs.items()})
            chosen = log_probs_in_place(logits.float(), targets.to(logits.device))
            scores.update(zip(batch, chosen.cpu().split(where.sum(1).tolist()), strict=True))
    return [scores[row] for row in range(len(rows))]


def log_probs_in_place(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Leaves each row proportional to its softmax, which would need a second tensor as large."""
    logits -= logits.amax(1, keepdim=True)
    chosen = logits.gather(1, targets[:, None]).flatten()
    return chosen - logits.exp_().sum(1).log()
