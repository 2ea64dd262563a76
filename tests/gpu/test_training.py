"""Training on a GPU, in each precision, beside the slow loop on the CPU."""

import copy

import pytest
import torch
from transformers import AutoModelForCausalLM, Trainer

from course_utils import PackedTrainer, PadCollator, encode, lab, pack, padding, tokens
from course_utils.packing import attention
from course_utils.schedule import try_longest_batch
from tests.audit.runs import EXAMPLES, TEXTS
from tests.packing.reference import Recorder, examples, one_by_one
from tests.support import arguments, tiny_model

ROWS = examples(40)
ROUNDING = {"fp32": 1e-4, "fp16": 0.01, "bf16": 0.05}


def on_the_card(folder, precision="fp32", **settings):
    mixed = {"fp16": precision == "fp16", "bf16": precision == "bf16"}
    return arguments(folder, use_cpu=False, **mixed, **settings)


def joined(gradients):
    return torch.cat([values.flatten().cpu() for values in gradients.values()])


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mistral", "gemma2"])
@pytest.mark.parametrize("precision", ROUNDING)
@pytest.mark.parametrize("lora_and_checkpointing", [False, True])
def test_packed_losses_and_gradients(tmp_path, kind, precision, lora_and_checkpointing):
    model = tiny_model(kind, hidden_size=64, head_dim=32, initializer_range=0.1)
    if lora_and_checkpointing:
        model = lab.add_lora(model, init_lora_weights=False)
    loss, expected = one_by_one(copy.deepcopy(model), ROWS)
    if lora_and_checkpointing:
        lab.enable_checkpointing(model)
    settings = on_the_card(
        tmp_path,
        precision,
        max_steps=1,
        max_grad_norm=1e9,  # Clipping is where fp16's scale comes off.
        per_device_train_batch_size=5,
        gradient_accumulation_steps=9,
    )
    packed, recorder = pack(ROWS, 24), Recorder()
    trainer = PackedTrainer(model, settings, train_dataset=packed, callbacks=[recorder])
    rounding = ROUNDING[precision]
    assert trainer.evaluate(packed)["eval_loss"] == pytest.approx(loss, rel=rounding)
    assert trainer.train().training_loss == pytest.approx(loss, rel=rounding)
    assert (joined(recorder.gradients) - joined(expected)).norm() < rounding * joined(
        expected
    ).norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("window", [None, 100])
def test_attention_over_long_documents(dtype, window):
    torch.manual_seed(0)
    lengths, results = [700, 1, 129, 1300, 64], []
    inputs = [torch.randn(1, heads, sum(lengths), 64) for heads in (9, 3, 3)]
    gradient = torch.randn(1, sum(lengths), 9, 64)
    for place in (("cpu", torch.float32), ("cuda", dtype)):
        own = [x.to(*place, copy=True).requires_grad_() for x in inputs]
        output, _ = attention.per_document_attention(
            None, *own, None, document_lengths=lengths, sliding_window=window
        )
        results.append([output, *torch.autograd.grad(output, own, gradient.to(*place))])
    for expected, found in zip(*results, strict=True):
        assert (found.cpu() - expected).norm() < 20 * torch.finfo(dtype).eps * expected.norm()


def test_a_batch_that_really_does_not_fit(tmp_path, base):
    rows = [{"input_ids": [5] * 2048, "labels": [5] * 2048}] * 8
    settings = on_the_card(tmp_path, per_device_train_batch_size=8)
    trainer = Trainer(tiny_model(tokenizer=base), settings, PadCollator(base), rows)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 2e9  # The logits alone take 3.2 GB.
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(MemoryError, match="batch size of 4, an accumulation of 2"):
            try_longest_batch(trainer)
        trainer.train_dataset = [{name: ids[:64] for name, ids in rows[0].items()}] * 8
        try_longest_batch(trainer)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("precision", ROUNDING)
def test_a_trained_adapter_gives_the_same_losses_on_the_cpu(tmp_path, base, precision):
    tiny_model(tokenizer=base).save_pretrained(tmp_path / "base")
    model = lab.add_lora(AutoModelForCausalLM.from_pretrained(tmp_path / "base")).cuda()
    rows = encode(EXAMPLES, base, 512)
    before = tokens.answer_losses(model, rows)
    mixed = {"fp16": precision == "fp16", "bf16": precision == "bf16"}
    lab.train(model, rows, PadCollator(base), 30, learning_rate=0.02, **mixed)
    after = tokens.answer_losses(model, rows)
    assert after.mean() < before.mean() - 0.1
    tokens.export_model(model, copy.deepcopy(base), tmp_path / "out")
    loaded, _ = tokens.load_adapter(tmp_path / "out")
    assert tokens.answer_losses(loaded, rows) == pytest.approx(after, abs=1e-3)


@pytest.mark.parametrize("precision", ROUNDING)
def test_ppo_starts_at_a_ratio_of_one_and_moves(base, precision):
    dtype = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[precision]
    policy = lab.add_lora(tiny_model("gpt2", base, initializer_range=0.1).to("cuda", dtype))
    ppo = padding.PPO(policy, base, lambda _, texts: [len(text) for text in texts])
    experience = ppo.collect(TEXTS[:6])
    chosen = experience.rollout.response_mask.bool()
    assert (ppo.loss(experience)[1][chosen] - 1).abs().max() < ROUNDING[precision]
    ppo.update(experience)
    assert 1e-4 < ppo.collect(TEXTS[:6]).kl.abs().max() < 10
