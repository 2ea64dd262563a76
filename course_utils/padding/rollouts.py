"""Laying out generated responses after their queries, and scoring them in one forward pass."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from course_utils.core.arguments import as_list
from course_utils.core.batches import pad
from course_utils.core.generation import first_stop
from course_utils.core.limits import require_room
from course_utils.core.logprobs import states_and_logits_at
from course_utils.padding.positions import counted_from_zero, unbroken


@dataclass(frozen=True)
class Rollout:
    """Four tensors of one shape, (rows, longest query + longest response)."""

    input_ids: Tensor
    attention_mask: Tensor
    position_ids: Tensor
    response_mask: Tensor
    """1 under each token that the policy chose, through its first stop token."""

    def to(self, device: Any) -> "Rollout":
        return Rollout(*(values.to(device) for values in vars(self).values()))

    def spread(self, values: Tensor) -> Tensor:
        """Put one value for each response token under that token, with 0 elsewhere."""
        mask = self.response_mask.bool()
        return values.new_zeros(mask.shape).masked_scatter(mask, values)


def make_rollout(
    queries: Sequence[Sequence[int]],
    responses: Sequence[Sequence[int]],
    pad_id: int,
    stop_ids: Collection[int] | int,
) -> Rollout:
    """Pad queries on the left and responses on the right, so that all responses start together.

    A response ends with its first stop token. Masks come from lengths, so `pad_id` may be a stop
    id, or occur within a row. With pad 0 and stop 2:

        queries  responses     input_ids    response_mask
        [5, 6]   [7, 2, 9]     5 6 7 2      0 0 1 1
        [8]      [2]           0 8 2 0      0 0 1 0
    """
    if len(queries) != len(responses) or not len(queries):
        raise ValueError(f"There are {len(queries)} queries and {len(responses)} responses.")
    if pad_id is None:
        raise ValueError("`pad_id` is None. Any id that the model knows will do, such as EOS's.")
    for row, (query, response) in enumerate(zip(queries, responses, strict=True)):
        if not len(query):
            raise ValueError(
                f"Query {row} is empty, so nothing predicts its response's first token. Give it "
                "some text, or the model's BOS."
            )
        if not len(response):
            raise ValueError(
                f"Response {row} is empty. Keep its stop token: that is an action too."
            )
    stops = as_list(stop_ids)
    query_ids, query_mask = pad(queries, pad_id, "left")
    response_ids, response_mask = pad(
        [ids[: first_stop(ids, stops) + 1] for ids in responses], pad_id
    )
    attention_mask = torch.cat([query_mask, response_mask], dim=1)
    return Rollout(
        torch.cat([query_ids, response_ids], dim=1),
        attention_mask,
        counted_from_zero(attention_mask),
        torch.cat([torch.zeros_like(query_mask), response_mask], dim=1),
    )


def score_rollout(
    model: PreTrainedModel,
    rollout: Rollout,
    temperature: float = 1.0,
    value_head: Callable[[Tensor], Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """Each response token's log-probability, and the value of the state in which it was chosen.

    Both sit under that token, with 0 elsewhere. Logits are computed for the response only. The
    model runs in whatever mode it is in, and with gradients unless they are switched off.
    """
    rollout = rollout.to(model.device)
    chosen = unbroken(rollout.response_mask, "response_mask")
    if chosen[:, 0].any() or (chosen & ~rollout.attention_mask.bool()).any():
        raise ValueError("`response_mask` must cover only real tokens that come after a query.")
    require_room(
        model, int(rollout.position_ids.max()) + 1, "A query and its response", "Shorten them."
    )
    states, logits = states_and_logits_at(
        model,
        chosen.roll(-1, dims=1),  # A token is chosen one position before it is read.
        input_ids=rollout.input_ids,
        attention_mask=rollout.attention_mask,
        position_ids=rollout.position_ids,
    )
    scaled = logits.float() if temperature == 1 else logits.float() / temperature
    log_probs = -torch.nn.functional.cross_entropy(
        scaled, rollout.input_ids[chosen], reduction="none"
    )
    values = torch.zeros_like(log_probs) if value_head is None else value_head(states).flatten()
    return rollout.spread(log_probs), rollout.spread(values)
