"""Running a decoder on a row of documents, and proving first that it keeps them apart."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import PreTrainedModel

from course_utils.core.batches import evaluating
from course_utils.core.kernels import fast_kernels, replaced_forwards
from course_utils.core.rows import IGNORE
from course_utils.core.skipping import last_mlp_only_at
from course_utils.packing.attention import PER_DOCUMENT, attending_with
from course_utils.packing.documents import document_ids, document_positions
from course_utils.packing.fused import fused_forwards
from course_utils.packing.head import head_logits

_ATTENTION_LAYERS = {"full_attention", "sliding_attention"}


class FlatBatch(NamedTuple):
    """A batch's documents end to end in one row, with no padding."""

    input_ids: Tensor
    position_ids: Tensor
    lengths: list[int]
    predicts: Tensor
    """True at each position whose next token is a target."""
    targets: Tensor

    @classmethod
    def of(cls, batch: Mapping[str, Tensor]) -> "FlatBatch":
        real = batch["document_ids"] > 0
        ids, positions, labels = (
            batch[name][real] for name in ("input_ids", "position_ids", "labels")
        )
        starts = (positions == 0).nonzero().flatten()
        lengths = starts.diff(append=starts.new_tensor([len(ids)])).tolist()
        is_target = (labels != IGNORE) & (positions > 0)
        return cls(ids[None], positions[None], lengths, is_target.roll(-1)[None], labels[is_target])


@contextmanager
def isolating(model: PreTrainedModel, batch: FlatBatch) -> Iterator[None]:
    """Everything that `predicting_states` needs changed in the model, for a while."""
    with (
        attending_with(model, PER_DOCUMENT),
        fast_kernels(model),
        replaced_forwards(fused_forwards(model)),
        replaced_forwards(last_mlp_only_at(model, batch.predicts)),
    ):
        yield


def predicting_states(model: PreTrainedModel, batch: FlatBatch, **options: Any) -> Tensor:
    """The last hidden state before each target, (targets, width). Call it within `isolating`."""
    output = model.base_model(
        input_ids=batch.input_ids,
        position_ids=batch.position_ids,
        document_lengths=batch.lengths,
        use_cache=False,
        **options,
    )
    return output.last_hidden_state[batch.predicts.to(output.last_hidden_state.device)]


def require_isolation(model: PreTrainedModel) -> None:
    """Refuse a model whose packed documents would not get the logits that they get alone."""
    if reason := _ruled_out(model) or _fails_probe(model):
        raise ValueError(
            f"PackedTrainer cannot isolate documents in {type(model).__name__}: {reason}. Train it "
            "on unpacked rows, with `Trainer` and `PadCollator`."
        )


def _ruled_out(model: PreTrainedModel) -> str | None:
    """What a short probe would not show."""
    config = model.config.get_text_config()
    if model.config.is_encoder_decoder or model.get_output_embeddings() is None:
        return "it is not a decoder with a language-model head"
    if not model.is_backend_compatible():
        return "its attention cannot be replaced through `AttentionInterface`"
    if others := set(getattr(config, "layer_types", None) or ()) - _ATTENTION_LAYERS:
        return f"it has layers of the kinds {sorted(others)}"
    if getattr(config, "output_router_logits", False):
        return "its router's balancing loss is taken over whole batches"
    return None


def _fails_probe(model: PreTrainedModel) -> str | None:
    lengths, seen = [3, 6, 4], set[int | None]()
    documents = document_ids([lengths]).to(model.device)
    ids = torch.arange(10, 10 + sum(lengths), device=model.device)[None]
    inputs = {
        "document_ids": documents,
        "position_ids": document_positions(documents),
        "labels": ids,
    }

    def packed(input_ids: Tensor) -> Tensor:
        batch = FlatBatch.of({**inputs, "input_ids": input_ids})
        with isolating(model, batch):
            return head_logits(model, predicting_states(model, batch, windows_seen=seen))

    config = model.config.get_text_config()
    # Only eager applies a soft cap, but it can overflow in fp16, since it scales its scores late.
    needs_eager = getattr(config, "attn_logit_softcapping", None) or not model._supports_sdpa
    with evaluating(model):
        with attending_with(model, "eager" if needs_eager else "sdpa"):
            alone = torch.cat(
                [model(part, use_cache=False).logits[0, :-1] for part in ids.split(lengths, 1)]
            )
        try:
            together, edited = packed(ids), packed(ids + 5 * (documents == 1))
        except (AttributeError, RuntimeError, TypeError) as error:
            return f"it does not run with per-document attention ({error})"

    rounding = alone.float().std() * (1e-3 if together.dtype == torch.float32 else 0.1)
    if not seen or not (together - edited)[lengths[0] - 1 :].abs().mean() <= rounding / 10:
        return "changing one document changed the next"
    if not (together - alone).abs().mean() <= rounding:
        return "a packed document's logits are not those that it gets alone"
    kinds = getattr(config, "layer_types", None) or ["sliding_attention"]
    if getattr(config, "sliding_window", None) and "sliding_attention" in kinds and seen == {None}:
        return "it applies its sliding window only through a mask"
    return None
