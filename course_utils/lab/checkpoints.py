"""Resuming a run, and only that very run."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from transformers.trainer import SCALER_NAME

# These differ between two sittings, or between two machines, without changing the run.
_INCIDENTAL = {
    *("output_dir", "logging_dir", "run_name", "resume_from_checkpoint", "disable_tqdm"),
    *("use_cpu", "fp16", "bf16", "dataloader_pin_memory", "local_rank", "peft_version"),
}


def find_checkpoint(trainer: Any, folder: str | Path) -> str | None:
    """Point the trainer at this run's own folder in `folder`, and return its last whole checkpoint.

    The folder is named after the model, the adapter, the settings and every token of the data.
    So a run with any of them changed gets another folder, and leaves this one alone.
    """
    own = Path(folder).expanduser() / f"run-{_fingerprint(trainer)}"
    own.mkdir(parents=True, exist_ok=True)
    trainer.args.output_dir = str(own)
    whole = {}
    for state in own.glob("checkpoint-*/trainer_state.json"):  # Trainer writes this file last.
        with suppress(ValueError):
            whole[json.loads(state.read_bytes())["global_step"]] = str(state.parent)
    if not whole:
        return None
    scale = Path(whole[max(whole)], SCALER_NAME)
    if scale.exists() and trainer.accelerator.scaler is None:
        # fp16's loss scale, as from a T4. In another precision, Trainer would crash on it.
        scale.replace(scale.with_suffix(".unused"))
    return whole[max(whole)]


def _fingerprint(trainer: Any) -> str:
    model = trainer.model
    adapters = [config.to_dict() for config in getattr(model, "peft_config", {}).values()]
    settings = [
        {name: value for name, value in group.items() if name not in _INCIDENTAL}
        for group in (trainer.args.to_dict(), *adapters)
    ]
    text = json.dumps(
        [model.config.name_or_path, type(trainer).__name__, settings],
        sort_keys=True,
        default=lambda value: sorted(value) if isinstance(value, set) else str(value),
    )
    digest = hashlib.sha256(text.encode())
    held_out = trainer.eval_dataset or ()
    held_out = held_out.values() if isinstance(held_out, dict) else [held_out]
    for rows in (trainer.train_dataset, *held_out):
        for row in rows:
            for name in sorted(row):
                digest.update(repr((name, np.asarray(row[name]).tolist())).encode())
        digest.update(b"end")
    return digest.hexdigest()[:12]
