import copy

import pytest
import torch

from course_utils import lab
from course_utils.core import kernels
from tests.support import tiny_model


def pretend_processor(monkeypatch, name, avx512):
    found = {"cpu_name": name, "avx512_f": avx512}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: found)
    kernels._most_rows.cache_clear()


@pytest.fixture
def multiplications(monkeypatch):
    """Switches oneDNN on whatever the processor, and counts its calls."""
    if not (torch.backends.mkl.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
        pytest.skip("this build of torch lacks MKL or oneDNN")
    calls, multiply = [], kernels._multiply
    pretend_processor(monkeypatch, "AMD EPYC", avx512=True)
    monkeypatch.setattr(kernels, "_multiply", lambda *given: calls.append(1) or multiply(*given))
    yield calls
    kernels._most_rows.cache_clear()


@pytest.mark.parametrize(
    ("name", "avx512", "shape", "calls"),
    [
        ("AMD EPYC", True, (8, 512), 1),
        ("AMD EPYC", False, (8, 8), 1),
        ("AMD EPYC", False, (8, 9), 0),
        ("Intel Xeon", True, (1, 1), 0),
    ],
)
def test_onednn_is_used_only_where_it_is_faster(
    multiplications, monkeypatch, name, avx512, shape, calls
):
    pretend_processor(monkeypatch, name, avx512)
    inputs, weight = torch.randn(*shape, 64), torch.randn(64, 64)
    found = kernels.linear(inputs, weight)
    torch.testing.assert_close(found, inputs @ weight.T, atol=1e-4, rtol=1e-4)
    assert len(multiplications) == calls


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gpt_neox", "t5"])
@pytest.mark.parametrize("lora", [False, True])
def test_losses_and_gradients_are_unchanged(multiplications, kind, lora):
    plain = tiny_model(kind, hidden_size=64, intermediate_size=96, initializer_range=0.1)
    plain = lab.add_lora(plain, init_lora_weights=False) if lora else plain
    fast, ids = copy.deepcopy(plain), torch.randint(3, 99, (2, 7))
    expected = plain(input_ids=ids, labels=ids).loss
    expected.backward()
    with kernels.fast_kernels(fast):
        loss = fast(input_ids=ids, labels=ids).loss
        loss.backward()
    assert multiplications
    torch.testing.assert_close(loss, expected)
    for ours, theirs in zip(fast.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-4, rtol=1e-4)


def test_the_model_is_restored_after_an_error(multiplications):
    model = tiny_model(hidden_size=64)
    with pytest.raises(IndexError), kernels.fast_kernels(model), kernels.fast_kernels(model):
        model(torch.tensor([[999]]))
    model(torch.tensor([[5]]))
    assert not multiplications
    assert not any("forward" in vars(module) for module in model.modules())


def test_the_model_may_change_its_mode_meanwhile():
    model = tiny_model("gpt2")
    with kernels.fast_kernels(model):
        model.train()
    assert not any("forward" in vars(module) for module in model.modules())


def test_other_precisions_and_empty_inputs_take_the_usual_route(multiplications):
    weight = torch.randn(64, 64)
    with torch.autocast("cpu"):
        assert kernels.linear(weight, weight).dtype == torch.bfloat16
    assert kernels.linear(weight[:0], weight).shape == (0, 64)
    assert not multiplications
