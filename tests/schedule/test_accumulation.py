import copy

import pytest
import torch
from transformers import Trainer

from course_utils import PackedTrainer, PadCollator, lab, pack
from course_utils.schedule import check_accumulation, repair_accumulation, share_rounded_away
from tests.packing.reference import Recorder, examples, one_by_one
from tests.support import arguments, shared_tokenizer, tiny_model, torchrun

ROWS = examples(8)


class MeanLoss(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        output = model(**inputs)
        return (output.loss, output) if return_outputs else output.loss


class MeanOfMeans(MeanLoss):
    def __init__(self, *given, **options):
        super().__init__(*given, **options)
        self.model_accepts_loss_kwargs = False


def build(kind, model, folder, batch=2, accumulation=4, rows=ROWS):
    settings = arguments(
        folder,
        max_steps=1,
        max_grad_norm=0,
        per_device_train_batch_size=batch,
        gradient_accumulation_steps=accumulation,
    )
    return kind(
        model, settings, PadCollator(shared_tokenizer("base")), rows, callbacks=[Recorder()]
    )


def trained_gradients(trainer):
    trainer.train()
    return trainer.pop_callback(Recorder).gradients


@pytest.mark.parametrize("kind", ["llama", "gpt2", "t5"])
@pytest.mark.parametrize("trainer_class", [Trainer, MeanLoss, MeanOfMeans])
@pytest.mark.parametrize("lora", [False, True])
def test_the_check_agrees_with_real_runs_before_and_after_the_repair(
    tmp_path, kind, trainer_class, lora
):
    model = lab.add_lora(tiny_model(kind)) if lora else tiny_model(kind)
    # GPT-2's own count takes in the first label, which is not the fault under test.
    rows = ROWS.map(lambda row: {"labels": [-100 if kind != "t5" else 5, *row["labels"][1:]]})
    rows = rows.map(lambda row: {"labels": row["labels"][:-1] + row["input_ids"][-1:]})
    large = trained_gradients(build(Trainer, copy.deepcopy(model), tmp_path, 8, 1, rows))
    for repaired in (False, True):
        trainer = build(trainer_class, copy.deepcopy(model), tmp_path, rows=rows)
        verdict = check_accumulation(repair_accumulation(trainer) if repaired else trainer)
        found = trained_gradients(trainer)
        is_equal = all(torch.allclose(found[name], large[name], atol=1e-4) for name in large)
        assert verdict.matches == is_equal
        assert is_equal if repaired else not is_equal or trainer_class is Trainer


def test_it_tells_a_wrong_scale_from_a_wrong_direction(tmp_path):
    same_length = [{"input_ids": [n, 6, 7], "labels": [n, 6, 7]} for n in range(10, 14)]
    scaled = check_accumulation(build(MeanLoss, tiny_model(), tmp_path), same_length)
    assert (scaled.scale, scaled.angle) == pytest.approx((4, 0), abs=1e-4)
    assert check_accumulation(build(MeanOfMeans, tiny_model(), tmp_path), same_length).matches
    assert check_accumulation(build(MeanOfMeans, tiny_model(), tmp_path)).angle > 0.05


def test_dropout_is_no_cause_and_nothing_is_changed(tmp_path):
    model = tiny_model("gpt2", resid_pdrop=0.5).train()
    trainer, state = build(Trainer, model, tmp_path), torch.get_rng_state()
    assert check_accumulation(trainer).matches
    assert model.training and torch.get_rng_state().equal(state)
    assert all(w.grad is None and w.requires_grad for w in model.parameters())


def test_packed_trainer_passes(tmp_path):
    trainer = PackedTrainer(tiny_model(), arguments(tmp_path), train_dataset=pack(ROWS, 20))
    assert check_accumulation(trainer).matches


def test_the_repair_survives_a_batch_with_no_target_and_still_evaluates(tmp_path):
    rows = [*ROWS.take(3), {"input_ids": [5, 6], "labels": [-100, -100]}]
    trainer = repair_accumulation(build(MeanLoss, tiny_model(), tmp_path, 1, 4, rows))
    loss, expected = one_by_one(tiny_model(), rows)
    assert trainer.evaluate(rows)["eval_loss"] == pytest.approx(loss, abs=1e-4)
    torch.testing.assert_close(trained_gradients(trainer), expected, atol=1e-4, rtol=0)


def test_the_repair_on_two_processes(tmp_path):
    assert torchrun("tests.schedule.two_processes", tmp_path).count("checked") == 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_share_rounded_away_is_what_a_real_adam_step_leaves(dtype):
    generator = torch.Generator().manual_seed(0)
    weights = (0.05 * torch.randn(300, 400, generator=generator)).to(dtype).requires_grad_()
    before, weights.grad = weights.detach().clone(), -torch.ones_like(weights)
    predicted = share_rounded_away([weights], 2e-5)
    torch.optim.Adam([weights], 2e-5).step()
    assert predicted == pytest.approx((weights == before).float().mean().item(), abs=0.01)
    assert (predicted > 0.5) == (dtype == torch.bfloat16)
