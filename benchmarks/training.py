"""One epoch of `PackedTrainer` beside `SFTTrainer` and a padded `Trainer`, each in a new process.

`python -m benchmarks.training CASE ...` runs some of the cases.
"""

import multiprocessing
import random
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from io import StringIO
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from datasets import Dataset
from peft import LoraConfig, get_peft_model

from benchmarks import public_data, quieten
from benchmarks.timing import timed, watch_memory
from course_utils import PackedTrainer, PadCollator, encode, pack
from course_utils.core.kernels import linear

OURS, PLAIN, PEER = "PackedTrainer", "PackedTrainer without oneDNN", "TRL packing"
PADDED, MIXED = "Trainer, padded batches of 8", "PackedTrainer, bf16"
_PLAIN_TRL = {"bf16": False, "activation_checkpointing": False}
TRL: dict[str, dict[str, Any]] = {
    PEER: {**_PLAIN_TRL, "packing": True},
    "TRL, one example a batch": _PLAIN_TRL,
    "TRL, padding-free batches of 2": {
        **_PLAIN_TRL,
        "padding_free": True,
        "max_length": None,
        "per_device_train_batch_size": 2,
    },
    "TRL packing, bf16": {**_PLAIN_TRL, "packing": True, "bf16": True},
    "TRL, one example a batch, bf16": {**_PLAIN_TRL, "bf16": True},
    "TRL's defaults": {"per_device_train_batch_size": 8},
}


@dataclass(frozen=True)
class Case:
    data: str
    examples: int
    row: int
    contenders: tuple[str, ...] = (OURS, PLAIN, PEER)
    model: str = "HuggingFaceTB/SmolLM2-135M"
    adapted: tuple[str, ...] = ("q_proj", "v_proj")


CASES = {
    "40x1024": Case("dolly", 40, 1024, (OURS, PLAIN, MIXED, *TRL, PADDED)),
    "40x2048": Case("dolly", 40, 2048),
    "200x1024": Case("dolly", 200, 1024),
    "200x2048": Case("dolly", 200, 2048, (OURS, PEER)),
    "chats": Case("chats", 12, 1024, model="HuggingFaceTB/SmolLM2-135M-Instruct"),
    "text": Case("text", 30, 1024),
    "gpt2": Case("dolly", 40, 1024, model="distilbert/distilgpt2", adapted=("c_attn",)),
}


def encoded(case: Case) -> tuple[Dataset, Any]:
    """A seeded sample of the examples that fit in 1,024 tokens, so that nobody cuts any."""
    if case.data == "text":
        lines = public_data.wikitext().splitlines()
        examples = [{"text": line} for line in lines if len(line) > 200]
    else:
        examples = public_data.oasst() if case.data == "chats" else public_data.dolly_completions()
    tokenizer = transformers.AutoTokenizer.from_pretrained(case.model)
    rows = encode(random.Random(0).sample(examples, 2 * case.examples), tokenizer, 100_000)
    return rows.filter(lambda row: len(row["labels"]) <= 1024).take(case.examples), tokenizer


def trainer_for(case: Case, name: str, folder: str) -> Any:
    rows, tokenizer = encoded(case)
    transformers.set_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(case.model, dtype="float32")
    model = get_peft_model(
        base, LoraConfig(r=8, target_modules=case.adapted, task_type="CAUSAL_LM")
    )
    settings = {
        "output_dir": folder,
        "use_cpu": not torch.cuda.is_available(),
        "num_train_epochs": 1,
        "per_device_train_batch_size": 8 if name == PADDED else 1,
        "save_strategy": "no",
        "report_to": "none",
    }
    if name in TRL:
        from trl import SFTConfig, SFTTrainer

        config = SFTConfig(**{**settings, "max_length": case.row, **TRL[name]})
        return SFTTrainer(model, config, train_dataset=rows, processing_class=tokenizer)
    arguments = transformers.TrainingArguments(**settings, bf16=name == MIXED)
    if name == PADDED:
        return transformers.Trainer(model, arguments, PadCollator(tokenizer), rows)
    return PackedTrainer(model, arguments, train_dataset=pack(rows, case.row))


def one_epoch(case: Case, name: str) -> tuple[float, float, float]:
    """Seconds for all of `train()`, the peak of resident gigabytes, and the mean loss."""
    quieten()
    with (
        warnings.catch_warnings(action="ignore"),
        TemporaryDirectory() as folder,
        redirect_stdout(StringIO()),
        torch.backends.mkldnn.flags(enabled=name != PLAIN, allow_tf32=None),
    ):
        trainer = trainer_for(case, name, folder)
        with watch_memory() as memory:
            seconds, result = timed(trainer.train)
    return seconds, memory.peak / 1e9, result.training_loss


def multiply_limit(case: Case, tokens: int, targets: int) -> float:
    """Tokens a second if nothing took time but the frozen weights, forwards and backwards."""
    model = transformers.AutoModelForCausalLM.from_pretrained(case.model, dtype="float32")
    seconds = 0.0
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear | transformers.Conv1D):
            is_linear = isinstance(module, torch.nn.Linear)
            weight = module.weight.detach() if is_linear else module.weight.detach().T
            inputs = torch.randn(case.row, weight.shape[1])
            with torch.no_grad():
                best = min(timed(partial(linear, inputs, weight))[0] for _ in range(3))
            seconds += 2 * best * (targets if name == "lm_head" else tokens) / case.row
    return tokens / seconds


def compare(case: Case) -> None:
    rows, _ = encoded(case)
    tokens = sum(map(len, rows["labels"]))
    targets = sum(label != -100 for labels in rows["labels"] for label in labels[1:])
    limit = multiply_limit(case, tokens, targets)
    print(
        f"{case.model}, {len(rows)} of {case.data}, rows of {case.row}: {tokens} tokens, "
        f"{targets} targets; the limit is {limit:.0f} tokens/s"
    )
    times = {}
    for name in case.contenders:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            times[name], gigabytes, loss = pool.submit(one_epoch, case, name).result()
        print(
            f"  {name}: {tokens / times[name]:.0f} tokens/s, {gigabytes:.2f} GB, loss {loss:.3f}, "
            f"{times[name] / times[OURS]:.2f} times our time",
            flush=True,
        )


def main(names: list[str] | None = None) -> None:
    for name in names or CASES:
        compare(CASES[name])


if __name__ == "__main__":
    quieten()
    main(sys.argv[1:])
