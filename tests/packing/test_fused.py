import pytest
import torch

from course_utils.core.kernels import replaced_forwards
from course_utils.packing.fused import Gate, RmsNorm, fused_forwards
from tests.support import tiny_model


def test_gradients_match_finite_differences():
    torch.manual_seed(0)
    a, b = (torch.randn(2, 3, 5, dtype=torch.float64, requires_grad=True) for _ in range(2))
    assert torch.autograd.gradcheck(Gate.apply, (a, b))
    assert torch.autograd.gradcheck(RmsNorm.apply, (a, b[0, 0], 0.1))


@pytest.mark.parametrize(
    ("kind", "settings", "replaced"),
    [
        ("llama", {}, 7),
        ("llama", {"hidden_act": "gelu"}, 5),
        ("mistral", {}, 7),
        ("qwen2", {}, 7),
        ("qwen3", {}, 11),
        ("gemma2", {}, 0),  # Its norm multiplies by 1 + weight.
    ],
)
def test_each_module_gives_what_its_own_code_gives(kind, settings, replaced):
    model, ids = tiny_model(kind, **settings), torch.arange(3, 20)[None]
    for name, weight in model.named_parameters():
        if "norm" in name:
            torch.nn.init.uniform_(weight, 0.5, 1.5)
    expected, forwards = model(ids).logits, fused_forwards(model)
    assert len(forwards) == replaced
    with replaced_forwards(forwards):
        torch.testing.assert_close(model(ids).logits, expected, atol=1e-4, rtol=0)
