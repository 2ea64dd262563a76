"""Training new tokens under LoRA, and saving an adapter with all that it needs to stop."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import (
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    GenerationConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from course_utils.core.tokenizing import plain_settings
from course_utils.tokens.special import SAVE_EMBEDDINGS, grow_embeddings


def trainable_token_rows(model: PreTrainedModel, token_ids: Sequence[int]) -> dict[str, list[int]]:
    """A value for `LoraConfig(trainable_token_indices=...)` that lets the model write the tokens.

    A plain list of ids reaches the output head only if the head is tied to the input embeddings.
    """
    embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
    layers = [embeddings] if head.weight is embeddings.weight else [embeddings, head]
    return {name: list(token_ids) for name, layer in model.named_modules() if layer in layers}


def save_adapter(model: Any, tokenizer: PreTrainedTokenizerBase, folder: str | Path) -> None:
    """Save a PEFT model's adapter, its tokenizer and its stop ids in a new or empty folder."""
    folder = Path(folder).expanduser()
    if not hasattr(model, "peft_config"):
        raise ValueError("This model has no adapter. Save it with `model.save_pretrained(folder)`.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} is not an empty folder. Name another; nothing was saved.")
    # Left to itself, PEFT asks the Hub about a resize, which fails offline and misses spare rows.
    model.save_pretrained(
        str(folder), save_embedding_layers=getattr(model, SAVE_EMBEDDINGS, "auto")
    )
    model.generation_config.save_pretrained(folder)
    with plain_settings(tokenizer):  # Or the last call's truncation is saved for good.
        tokenizer.save_pretrained(folder)


def load_adapter(folder: str | Path, **options: Any) -> tuple[Any, PreTrainedTokenizerBase]:
    """Load what `save_adapter` saved, in fp32 on the CPU.

    `options` go to the base model's `from_pretrained`.
    """
    from peft import PeftConfig, PeftModel, load_peft_weights  # Slow to import.

    folder = Path(folder).expanduser()
    if not (folder / "generation_config.json").is_file():
        raise FileNotFoundError(f"{folder} has no generation_config.json. Use `save_adapter`.")
    config = PeftConfig.from_pretrained(str(folder))
    kind = AutoModelForSeq2SeqLM if config.task_type == "SEQ_2_SEQ_LM" else AutoModelForCausalLM
    base = kind.from_pretrained(config.base_model_name_or_path, **{"dtype": "float32", **options})
    tokenizer = AutoTokenizer.from_pretrained(folder)
    grow_embeddings(base, len(tokenizer))
    # PEFT does not read this file, so the base model's stop ids would come back.
    base.generation_config = GenerationConfig.from_pretrained(folder)
    shape = base.get_input_embeddings().weight.shape
    if any(saved.shape == shape for saved in load_peft_weights(str(folder), "cpu").values()):
        setattr(base, SAVE_EMBEDDINGS, True)
    return PeftModel.from_pretrained(base, str(folder), torch_device="cpu"), tokenizer
