"""What only the notebooks need: device and size, models, data, experiments and claims."""

from course_utils.lab.arguments import training_arguments
from course_utils.lab.checkpoints import find_checkpoint
from course_utils.lab.claims import claim
from course_utils.lab.costs import peak_memory, timed
from course_utils.lab.data import load_data, load_questions
from course_utils.lab.estimates import Estimate, difference, estimate
from course_utils.lab.experiments import Arm, progress, repeat
from course_utils.lab.hardware import choose_precision, device, free
from course_utils.lab.models import (
    add_lora,
    enable_checkpointing,
    load_limit,
    load_model,
    load_tokenizer,
)
from course_utils.lab.notices import quoting_library, silence_harmless_notices
from course_utils.lab.processes import CannotLaunch, torchrun
from course_utils.lab.scores import word_f1
from course_utils.lab.settings import Run, start
from course_utils.lab.training import run_quietly, train

__all__ = [
    "Arm",
    "CannotLaunch",
    "Estimate",
    "Run",
    "add_lora",
    "choose_precision",
    "claim",
    "device",
    "difference",
    "enable_checkpointing",
    "estimate",
    "find_checkpoint",
    "free",
    "load_data",
    "load_limit",
    "load_model",
    "load_questions",
    "load_tokenizer",
    "peak_memory",
    "progress",
    "quoting_library",
    "repeat",
    "run_quietly",
    "silence_harmless_notices",
    "start",
    "timed",
    "torchrun",
    "train",
    "training_arguments",
    "word_f1",
]
