"""The libraries' notices: quoting those that teach, and dropping those that only alarm."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

# Flan-T5's and GPT-2's configs draw these, and the library then does the right thing.
_HARMLESS = ("we will NOT tie them", "`loss_type=None` was set")


def silence_harmless_notices() -> None:
    """Drop the few notices that the course's models, Colab's packages or working offline draw."""
    for name in ("modeling_utils", "loss.loss_utils"):
        logging.getLogger(f"transformers.{name}").addFilter(_is_worth_showing)
    # PEFT says this of Colab's torchao, which the course does not use.
    warnings.filterwarnings("ignore", "Found an incompatible version of torchao")
    # Offline, it cannot ask the Hub whether the vocabulary grew. `save_adapter` keeps its own note.
    warnings.filterwarnings("ignore", "Could not find a config file in .* vocabulary was not")


def _is_worth_showing(record: logging.LogRecord) -> bool:
    return not any(words in record.getMessage() for words in _HARMLESS)


@contextmanager
def quoting_library() -> Iterator[None]:
    """Print what `transformers` logs inside the block as a quotation, in the cell's own output."""
    logger, kept = logging.getLogger("transformers"), BufferingHandler(capacity=10_000)
    earlier = logger.handlers, logger.propagate
    logger.handlers, logger.propagate = [kept], False
    try:
        yield
    finally:
        logger.handlers, logger.propagate = earlier
        for record in kept.buffer:
            print(f"The library says: “{record.getMessage()}”")
