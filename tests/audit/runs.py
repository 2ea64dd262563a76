"""Small trainers, sound or with one thing wrong."""

import copy

import torch
from datasets import Dataset
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments, Trainer

from course_utils import PadCollator, encode
from course_utils.examples import load_examples
from tests.support import arguments, own_tokenizer, shared_tokenizer, tiny_model

EXAMPLES = load_examples("questions")["train"].filter(lambda x: not x["context"]).take(24)
CHATS = load_examples("chats")["train"].take(6)
TEXTS = [f"{x['question']} {x['answer']}" for x in EXAMPLES]


class Run:
    """The parts of a sound run. A case changes some, and `trainer` puts them together."""

    def __init__(self, kind="llama", words="base", padded=False, **config):
        self.words = own_tokenizer(words) if padded else shared_tokenizer(words)
        if padded and not self.words.pad_token:
            self.words.pad_token = self.words.eos_token
        self.model = tiny_model(kind, self.words, **config)
        self.rows = encode(EXAMPLES, self.words, 512).to_list()
        self.collator, self.kind, self.settings, self.options = (
            PadCollator(self.words),
            Trainer,
            {},
            {},
        )

    def using(self, collator=None, kind=None, rows=None, **settings):
        self.collator, self.kind = collator or self.collator, kind or self.kind
        self.rows = self.rows if rows is None else rows
        self.settings |= settings
        return self

    def each(self, change, last_only=False):
        for row in self.rows[-1:] if last_only else self.rows:
            row["input_ids"], row["labels"] = change(row["input_ids"], row["labels"])
        return self

    def after(self, change):
        """Change each collated batch."""
        inner = self.collator
        return self.using(lambda rows: (batch := dict(inner(rows))) | change(batch))

    def without_labels(self):
        return self.using(rows=[{"input_ids": row["input_ids"]} for row in self.rows])

    def trainer(self, folder):
        rows = Dataset.from_list(self.rows) if isinstance(self.rows, list) else self.rows
        if self.kind is Seq2SeqTrainer:
            args = Seq2SeqTrainingArguments(folder, **{"use_cpu": True} | self.settings)
        elif self.kind == "SFT":
            from trl import SFTConfig, SFTTrainer

            args = SFTConfig(folder, **{"use_cpu": True, "bf16": False} | self.settings)
            words = copy.deepcopy(self.words)
            return SFTTrainer(self.model, args, train_dataset=rows, processing_class=words)
        else:
            args = arguments(folder, **self.settings)
        options = {"processing_class": self.words, **self.options}
        return self.kind(self.model, args, self.collator, rows, **options)


def chopped(words, size=32, separator=True):
    ids = [
        id_ for text in words(TEXTS).input_ids for id_ in text + [words.eos_token_id] * separator
    ]
    return [{"input_ids": ids[i : i + size]} for i in range(0, len(ids) - size, size)]


def bf16(run):
    run.model.to(torch.bfloat16)
    return run
