"""Pad and EOS set-up, encoding and loss masks."""

from course_utils.core.generation import Generation
from course_utils.tokens.adapters import load_adapter, save_adapter, trainable_token_rows
from course_utils.tokens.collation import PadCollator
from course_utils.tokens.encoding import encode
from course_utils.tokens.exporting import export_model
from course_utils.tokens.label_checks import find_label_faults
from course_utils.tokens.measures import answer_losses, stop_probabilities, stop_rate
from course_utils.tokens.model_checks import (
    Trainability,
    ids_without_embedding,
    token_trainability,
    unconfigured_stop_ids,
    why_untrained,
)
from course_utils.tokens.special import TokenSetup, add_token, set_up_tokens

__all__ = [
    "Generation",
    "PadCollator",
    "TokenSetup",
    "Trainability",
    "add_token",
    "answer_losses",
    "encode",
    "export_model",
    "find_label_faults",
    "ids_without_embedding",
    "load_adapter",
    "save_adapter",
    "set_up_tokens",
    "stop_probabilities",
    "stop_rate",
    "token_trainability",
    "trainable_token_rows",
    "unconfigured_stop_ids",
    "why_untrained",
]
