import pytest
import torch

from tests.support import shared_tokenizer

# The docs' snippets are for users' own projects, and leave the device to Trainer.
torch.backends.mps.is_available = lambda: False


@pytest.fixture
def base():
    return shared_tokenizer("base")


@pytest.fixture
def instruct():
    return shared_tokenizer("instruct")


@pytest.fixture
def t5():
    return shared_tokenizer("t5")
