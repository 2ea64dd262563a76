"""Each test here runs twice: as the card is, and with only the attention kernels that a T4 has."""

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


@pytest.fixture(autouse=True, params=["own kernels", "a T4's kernels"])
def card(request, monkeypatch):
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    if request.param == "own kernels":
        yield
        return
    monkeypatch.setattr(torch.backends.cuda, "is_flash_attention_available", lambda: False)
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield
