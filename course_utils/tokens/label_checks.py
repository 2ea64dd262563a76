"""Finding faults in labels by looking at what a collator really hands to the model."""

import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import batched
from typing import Any

import numpy as np
from transformers import PreTrainedTokenizerBase

from course_utils.core.prompts import is_for_encoder_decoder
from course_utils.core.rows import IGNORE
from course_utils.tokens.collated import Document, read_documents
from course_utils.tokens.vocabulary import Vocabulary

Collator = Callable[[list[Any]], Mapping[str, Any]]


def find_label_faults(
    rows: Iterable[Mapping[str, Any]],
    collator: Collator,
    tokenizer: PreTrainedTokenizerBase,
    *,
    batch_size: int = 8,
    stop_ids: Collection[int] | None = None,
    encoder_decoder: bool | None = None,
) -> dict[str, list[int]]:
    """Collate every row, and map each fault found to the numbers of the rows that have it.

    The faults are `no-supervised-tokens`, `labels-misaligned`, `labels-overwritten`,
    `padding-in-loss`, `stop-token-missing`, `stop-token-masked` and `special-token-doubled`.
    Each row is taken to hold complete examples. Packed rows add `boundary-in-loss`.
    """
    words = Vocabulary(tokenizer, stop_ids=stop_ids)
    if encoder_decoder is None:
        encoder_decoder = is_for_encoder_decoder(tokenizer)
    found: dict[str, dict[int, None]] = defaultdict(dict)
    for group in batched(enumerate(rows), batch_size, strict=False):
        numbers, given = zip(*group, strict=True)
        batch = collator([own_copy(row) for row in given])
        if "labels" not in batch:
            raise ValueError("The collator must return 'labels'.")
        for document in read_documents(given, batch, words, encoder_decoder=encoder_decoder):
            for fault in label_faults(document, words, encoder_decoder=encoder_decoder):
                found[fault][numbers[document.row]] = None
    return {fault: list(numbers) for fault, numbers in found.items()}


def own_copy(row: Any) -> Any:
    """Some collators pad their input in place."""
    if not isinstance(row, Mapping):
        return row
    return {k: v.clone() if hasattr(v, "clone") else copy.copy(v) for k, v in row.items()}


def label_faults(document: Document, words: Vocabulary, *, encoder_decoder: bool) -> Iterator[str]:
    if document.is_misshapen:
        yield "labels-misaligned"
    if document.has_padding_targets:
        yield "padding-in-loss"
    if _has_doubled_token(document.ids, words):
        yield "special-token-doubled"
    if document.labels is not None and encoder_decoder:
        yield from _encoder_decoder_faults(document.labels, document.given, words)
    elif document.labels is not None:
        yield from _decoder_faults(document, document.labels, words)


def ending(targets: np.ndarray, words: Vocabulary) -> list[int]:
    """The tokens that close the targets. A template's newline may come after them."""
    last = targets[-3:].tolist()
    if last and last[-1] not in words.end_ids and words.is_blank(last[-1]):
        last.pop()
    if not last or last[-1] not in words.end_ids:
        return []
    return [id_ for id_ in last if id_ in words.end_ids]


def _decoder_faults(document: Document, labels: np.ndarray, words: Vocabulary) -> Iterator[str]:
    ids, given, is_target = document.ids, document.given, labels != IGNORE
    if document.follows and is_target[0]:
        yield "boundary-in-loss"
    is_target[:1] = False  # Nothing in its own document predicts the first token.
    if given is not None and _are_overwritten(given[1:], labels[1 : len(given)], words):
        yield "labels-overwritten"
    targets = labels[is_target]
    if not len(targets):
        yield "no-supervised-tokens"
    elif (targets != ids[is_target]).any():
        yield "labels-misaligned"
    elif any(
        ids[end] in words.stop_ids and not ending(labels[max(0, end - 2) : end], words)
        for end in ((is_target[:-1] > is_target[1:]).nonzero()[0] + 1).tolist()
    ):
        yield "stop-token-masked"
    elif not ending(targets, words):
        yield "stop-token-masked" if ending(ids, words) and is_target[-1] else "stop-token-missing"


def _are_overwritten(given: np.ndarray, labels: np.ndarray, words: Vocabulary) -> bool:
    """To mask more of labels that had no mask of their own is what some collators are for."""
    if len(given) != len(labels):
        return True
    changed = given != labels
    if not changed.any():
        return False
    lost = set(given[changed].tolist()) - words.stop_ids
    return bool((labels[changed] != IGNORE).any() or (lost and (given == IGNORE).any()))


def _encoder_decoder_faults(
    labels: np.ndarray, given: np.ndarray | None, words: Vocabulary
) -> Iterator[str]:
    targets = labels[labels != IGNORE]
    own = targets if given is None else given[given != IGNORE]
    if not len(targets):
        yield "no-supervised-tokens"
        return
    shared = min(len(own), len(targets))
    if not np.array_equal(own[:shared], targets[:shared]):
        yield "labels-overwritten"
        own = targets
    real = targets if words.pad_id in words.stop_ids else targets[targets != words.pad_id]
    if len(real) < len(targets) or len(targets) > len(own):
        yield "padding-in-loss"
    real = real[: len(own)]
    if _has_doubled_token(real, words):
        yield "special-token-doubled"
    if not ending(real, words):
        yield "stop-token-missing" if words.stop_ids.isdisjoint(own) else "stop-token-masked"


def _has_doubled_token(ids: np.ndarray, words: Vocabulary) -> bool:
    """At either end. A template's newline may stand by a stop token."""
    if ids[:2].tolist() == [words.bos_id] * 2:
        return True
    last = ids[-3:].tolist()
    stops = [id_ for id_ in last if id_ in words.stop_ids]
    return len(set(stops)) < len(stops) and (
        len(last) == 2 or last[1] in words.stop_ids or words.is_blank(last[1])
    )
