"""Every public function that has no benchmark of its own, on a small and a large input.

A peer is the library's way, or else the obvious loop. Without one, watch the growth: the large
input is 30 times the small.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    DataCollatorForSeq2Seq,
    DataCollatorWithFlattening,
    Trainer,
    pipeline,
)
from trl.trainer.utils import pad as trl_pad

from benchmarks import public_data
from benchmarks.timing import race, timed
from course_utils import (
    context,
    display,
    examples,
    exercises,
    lab,
    packing,
    padding,
    schedule,
    tokens,
)
from course_utils.audit import check_examples

MODEL, SMALL, LARGE = "distilbert/distilgpt2", 100, 3000
JUDGE = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
Call = partial[Any]
Case = tuple[Call, Callable[[], Any] | None]


def on_rows(count: int, tokenizer: Any, folder: Path) -> Iterator[Case]:
    """What takes a data set, or a text of the same size."""
    data = Dataset.from_list(public_data.dolly()[5000 : 5000 + count])
    rows, text = tokens.encode(data, tokenizer, 10**5), "\n".join(data["answer"])
    data.to_json(path := folder / f"{count}.jsonl")
    yield partial(context.length_report, rows), lambda: [len(row["input_ids"]) for row in rows]
    yield (
        partial(context.truncate_text, text, tokenizer, 512),
        lambda: tokenizer.decode(tokenizer(text, truncation=True, max_length=512).input_ids),
    )
    yield partial(context.map_reduce, text, tokenizer, lambda x: [t[:200] for t in x], 512), None
    yield partial(tokens.find_label_faults, rows, tokens.PadCollator(tokenizer), tokenizer), None
    yield partial(check_examples, data, tokenizer), None
    yield partial(examples.read_file, path), None
    yield partial(examples.load_examples, path), None
    yield partial(examples.split_examples, data), None
    yield partial(display.show_table, dict(enumerate(data))), None

    answers = [tokens.Generation([1], answer, True) for answer in data["answer"]]
    yield partial(display.show_answers, data, {"a": answers}), None
    yield partial(tokens.stop_rate, answers), None
    yield partial(context.truncate, list(range(100 * count)), 512, "both"), None
    yield partial(context.window_bounds, 100 * count, 128, 32), None
    bounds = context.window_bounds(100 * count, 128, 32)
    yield partial(context.pool_windows, torch.ones(len(bounds), 384), bounds), None
    yield partial(context.merge_answers, [context.Answer("", 0, 1, n) for n in range(count)]), None


def on_batches(count: int, tokenizer: Any) -> Iterator[Case]:
    """What runs once for each batch in a training loop."""
    data = [row for row in public_data.dolly()[9000:] if len(str(row)) < 1500][:count]
    encoded = tokens.encode(data, tokenizer, 1024)
    rows, packed = encoded.to_list(), packing.pack(encoded, 1024).to_list()
    collator, batch = tokens.PadCollator(tokenizer), packing.collate_packs(packed)
    mask, documents = collator(rows)["attention_mask"], batch["document_ids"]
    ids = [row["input_ids"] for row in rows]
    halves = [row[:8] for row in ids], [row[8:] for row in ids]

    def trl_rollout() -> Any:
        sides = [
            trl_pad([torch.tensor(row) for row in half], 0, side)
            for half, side in zip(halves, ("left", "right"), strict=True)
        ]
        masks = [
            trl_pad([torch.ones(len(row)) for row in half], 0, side)
            for half, side in zip(halves, ("left", "right"), strict=True)
        ]
        return torch.cat(sides, 1), torch.cat(masks, 1)

    yield partial(collator, rows), partial(DataCollatorForSeq2Seq(tokenizer), rows)
    yield partial(packing.collate_packs, packed), partial(DataCollatorWithFlattening(), rows)
    yield partial(padding.make_rollout, *halves, 0, [tokenizer.eos_token_id]), trl_rollout
    yield partial(padding.positions_from_mask, mask), None
    yield partial(padding.last_real_token, mask), None
    yield partial(packing.document_ids, [row["seq_lengths"] for row in packed]), None
    yield partial(packing.document_positions, documents), None
    yield partial(packing.document_labels, batch["labels"], documents), None
    yield partial(packing.document_mask, documents), None
    yield partial(packing.additive_mask, packing.document_mask(documents)), None
    separator = tokenizer.eos_token_id
    yield partial(packing.documents_from_separators, batch["input_ids"], separator), None


def on_models(count: int, model: Any, tokenizer: Any) -> Iterator[Case]:
    data = [row for row in public_data.dolly()[9000:] if len(str(row)) < 700][:count]
    rows, texts = tokens.encode(data, tokenizer, 1024).to_list(), [x["answer"] for x in data]
    collator = tokens.PadCollator(tokenizer)

    @torch.no_grad()
    def batches_of_8() -> Any:
        return [model(**collator(rows[at : at + 8])).loss for at in range(0, len(rows), 8)]

    yield partial(tokens.answer_losses, model, rows), batches_of_8
    yield partial(tokens.stop_probabilities, model, rows, tokenizer.eos_token_id), None
    judge = lab.load_model(JUDGE, AutoModelForSequenceClassification), lab.load_tokenizer(JUDGE)
    classifier = pipeline("text-classification", judge[0], tokenizer=judge[1], device="cpu")
    yield (
        partial(context.classify_documents, *judge, texts, 512, 0),
        partial(classifier, texts, batch_size=8),
    )
    name = "sentence-transformers/all-MiniLM-L6-v2"
    encoder = lab.load_model(name, AutoModel), lab.load_tokenizer(name)
    extractor = pipeline("feature-extraction", encoder[0], tokenizer=encoder[1], device="cpu")
    yield (
        partial(context.embed_documents, *encoder, texts),
        partial(extractor, texts, batch_size=8, return_tensors=True),
    )


def once_a_run(tokenizer: Any, folder: Path) -> Iterator[Case]:
    """What takes a model or a plan, and has no size to vary."""
    model, eos = lab.load_model(MODEL), tokenizer.eos_token_id
    data = [row for row in public_data.dolly()[9000:] if len(str(row)) < 400][:8]
    rows, collator = tokens.encode(data, tokenizer, 1024), tokens.PadCollator(tokenizer)
    batch = collator(rows.take(4).to_list())
    queries = [ids[:8] for ids in rows["input_ids"]]
    for check in (context.context_limit, tokens.ids_without_embedding, tokens.set_up_tokens):
        yield partial(check, model, tokenizer), None
    yield partial(tokens.unconfigured_stop_ids, model, tokenizer), None
    yield partial(tokens.why_untrained, model, tokenizer, eos), None
    yield partial(tokens.token_trainability, model, eos), None
    yield partial(tokens.trainable_token_rows, model, [eos]), None
    yield partial(tokens.add_token, model, tokenizer, "<pad>", role="pad"), None
    yield partial(padding.padding_effect, model, batch), None
    yield partial(padding.score_rollout, model, padding.make_rollout(queries, queries, 0, [])), None
    yield partial(schedule.share_rounded_away, list(model.parameters()), 1e-5), None

    model = lab.add_lora(model)
    ppo = padding.PPO(model, tokenizer, lambda _, texts: [len(text) for text in texts])
    yield partial(ppo.step, [row["question"] for row in data]), None
    trainer = Trainer(model, lab.training_arguments(model, output_dir=folder), collator, rows)
    for probe in (schedule.check_accumulation, schedule.try_longest_batch):
        yield partial(probe, trainer), None
    yield partial(schedule.repair_accumulation, trainer), None
    yield partial(tokens.save_adapter, model, tokenizer, folder / "saved"), None
    yield partial(tokens.load_adapter, folder / "saved"), None
    yield partial(tokens.export_model, model, tokenizer, folder / "exported", chat=True), None

    plan = schedule.plan_run(trainer.args, 10**6, num_tokens=10**8)
    yield partial(schedule.settings_for_budget, plan, tokens=10**9), None
    yield partial(schedule.equivalent_settings, plan, largest_batch=3), None
    yield partial(schedule.packed_rows_per_update, 16, 10**6, 10**5), None
    yield partial(schedule.split_update, 64, 5), None
    yield partial(examples.prompt_of, data[0]), None
    yield partial(examples.load_articles), None
    yield partial(exercises.check, lambda *_: 0, "pad_tokens"), None
    yield partial(display.token_text, tokenizer, eos), None
    yield partial(display.show_plans, plan), None
    yield partial(display.show_rates, plan), None
    yield partial(display.show_batch, {k: v[:, :50] for k, v in batch.items()}, tokenizer), None
    yield partial(display.show_curves, {"a": np.arange(1000)}, "", "", ""), None
    yield partial(display.show_estimates, {"a": lab.estimate(np.arange(9.0))}, "", ""), None
    yield partial(display.show_masks, {"a": torch.ones(64, 64).tril()}), None
    yield partial(display.show_spans, {"a": [(0, 5, "b")]}, "", "", {"b": "solid"}), None


def report(size: str, cases: Iterator[Case], rounds: int) -> None:
    for ours, peer in cases:
        name = f"{getattr(ours.func, '__name__', type(ours.func).__name__)}, {size}"
        if peer:
            race(name, ours, peer, rounds)
        else:
            print(f"{name}: {min(timed(ours)[0] for _ in range(rounds)):.3g} s", flush=True)


def main() -> None:
    tokenizer, model = lab.load_tokenizer(MODEL), lab.load_model(MODEL)
    tokenizer.pad_token = tokenizer.eos_token
    with TemporaryDirectory() as folder:
        for count in (SMALL, LARGE):
            report(f"{count:,} examples", on_rows(count, tokenizer, Path(folder)), 2)
        for count in (4, 120):
            report(f"{count} examples", on_batches(count, tokenizer), 9)
            report(f"{count} examples", on_models(count, model, tokenizer), 1 + (count < 9))
        report("once", once_a_run(tokenizer, Path(folder)), 1)
