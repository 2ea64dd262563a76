"""`TrainingArguments` that suit this machine."""

from typing import Any

from transformers import TrainingArguments

from course_utils.lab.hardware import choose_precision, device


def training_arguments(
    model: Any, *, mixed_precision: bool = False, **settings: Any
) -> TrainingArguments:
    """For this machine's device, with no reporting. `settings` go to `TrainingArguments`.

    `mixed_precision` takes the 16-bit type that suits the GPU and the model. Experiments leave it
    off: fp16 skips its first few updates, which in a short run would be the result.
    """
    precision = choose_precision(model.config.model_type) if mixed_precision else "fp32"
    machine = {
        "use_cpu": device() == "cpu",
        "bf16": precision == "bf16",
        "fp16": precision == "fp16",
        "dataloader_pin_memory": device() == "cuda",
        "report_to": "none",
        "disable_tqdm": True,
    }
    return TrainingArguments(**{**machine, **settings})
