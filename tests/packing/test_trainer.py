import copy

import pytest
import torch
from datasets import Dataset
from peft import PeftModel
from transformers import AutoModelForCausalLM, Trainer, TrainerCallback

from course_utils import PackedTrainer, PadCollator, lab, pack
from course_utils.core import kernels
from course_utils.packing import attention, collate_packs, isolation
from course_utils.packing.head import head_loss
from tests.packing.reference import Recorder, examples, gradients, one_by_one
from tests.support import arguments, tiny_model, torchrun

KINDS = ["llama", "gpt2", "gpt_neox", "qwen2", "qwen3", "mistral", "gemma2"]
ROWS = examples()
PACKED = pack(ROWS, 24)


def one_update(model, folder, batch=2, trainer=PackedTrainer, **options):
    """The loss and the gradients of one update that takes in every row."""
    steps, recorder = -(-len(PACKED) // batch), Recorder()
    settings = arguments(
        folder,
        max_steps=1,
        max_grad_norm=0,
        per_device_train_batch_size=batch,
        gradient_accumulation_steps=steps,
    )
    loss = (
        trainer(model, settings, train_dataset=PACKED, callbacks=[recorder], **options)
        .train()
        .training_loss
    )
    return loss, recorder.gradients


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("lora", "checkpointing", "batch"),
    [(False, False, 99), (False, True, 1), (True, False, 2), (True, True, 3)],
)
def test_loss_and_gradients_are_those_of_the_examples_one_by_one(
    tmp_path, kind, lora, checkpointing, batch
):
    model = tiny_model(kind, hidden_size=64, intermediate_size=64, initializer_range=0.1)
    model = lab.add_lora(model, init_lora_weights=False) if lora else model
    expected = one_by_one(copy.deepcopy(model), ROWS)
    if checkpointing:
        lab.enable_checkpointing(model)
    assert_same(one_update(model, tmp_path, batch), expected)


@pytest.mark.parametrize("kind", ["phi3", "granite", "cohere", "gemma3_text", "olmo2", "mixtral"])
def test_families_that_it_was_not_written_for(tmp_path, kind):
    model = tiny_model(
        kind,
        **{
            "granite": {"logits_scaling": 3.0},
            "gemma3_text": {"head_dim": 8, "sliding_window": 4},
        }.get(kind, {}),
    )
    assert_same(one_update(copy.deepcopy(model), tmp_path), one_by_one(model, ROWS))


@pytest.mark.parametrize("kind", ["llama", "mistral", "gemma2"])
def test_documents_of_several_blocks(tmp_path, kind):
    ids = torch.randint(3, 100, (1686,), generator=torch.Generator().manual_seed(0))
    rows = [
        {"input_ids": x.tolist(), "labels": x.tolist()} for x in ids.split([128, 129, 329, 1100])
    ]
    model = tiny_model(kind, **({} if kind == "llama" else {"sliding_window": 150}))
    expected = one_by_one(copy.deepcopy(model), rows)
    batch = collate_packs(pack(Dataset.from_list(rows), 2048).to_list())
    loss = PackedTrainer(model, arguments(tmp_path)).compute_loss(model, batch)
    loss.backward()
    assert_same((loss.item(), gradients(model)), expected)


def test_the_broken_twin_is_plain_trainer_on_the_same_rows(tmp_path, base):
    _, found = one_update(tiny_model(), tmp_path, trainer=Trainer, data_collator=PadCollator(base))
    _, expected = one_by_one(tiny_model(), ROWS)
    assert max((found[name] - expected[name]).abs().max() for name in found) > 0.01


def test_a_trainable_token_in_a_tied_head(tmp_path):
    model = lab.add_lora(
        tiny_model(tie_word_embeddings=True),
        init_lora_weights=False,
        trainable_token_indices=[5, 50],
    )
    assert_same(one_update(copy.deepcopy(model), tmp_path), one_by_one(model, ROWS))


def test_the_head_works_through_chunks():
    model, states, targets = (
        tiny_model("gemma2"),
        torch.randn(1100, 16, requires_grad=True),
        torch.arange(1100) % 100,
    )
    expected = torch.nn.functional.cross_entropy(
        30 * torch.tanh(model.lm_head(states) / 30), targets
    )
    total, losses = head_loss(model, states, targets, scale=64.0)
    assert_same(losses.mean(), expected)
    inputs = [states, model.lm_head.weight]
    assert_same(torch.autograd.grad(total / 1100, inputs), torch.autograd.grad(expected, inputs))


def test_compute_loss_can_be_called_by_hand_under_checkpointing(tmp_path):
    model = tiny_model().train()
    expected = one_by_one(copy.deepcopy(model), ROWS)
    lab.enable_checkpointing(model)
    loss = PackedTrainer(model, arguments(tmp_path)).compute_loss(
        model, collate_packs(PACKED.to_list())
    )
    loss.backward()
    assert_same((loss.item(), gradients(model)), expected)
    assert model.config._attn_implementation == "sdpa"


@pytest.mark.parametrize("batch", [1, 4])
def test_eval_loss_is_the_mean_over_targets(tmp_path, batch):
    trainer = PackedTrainer(
        tiny_model(), arguments(tmp_path, per_device_eval_batch_size=batch), eval_dataset=PACKED
    )
    assert_same(trainer.evaluate()["eval_loss"], one_by_one(tiny_model(), ROWS)[0])


def test_two_processes(tmp_path):
    assert torchrun("tests.packing.two_processes", tmp_path).count("checked") == 2


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bloom", {}),
        ("mpt", {}),
        ("t5", {}),
        ("mamba", {}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
        (
            "gpt_oss",
            {"head_dim": 8, "num_local_experts": 4},
        ),  # Attention sinks: only the probe sees them.
    ],
)
def test_a_model_that_cannot_be_isolated_is_refused(tmp_path, kind, settings):
    with pytest.raises(ValueError, match="cannot isolate documents"):
        PackedTrainer(tiny_model(kind, **settings), arguments(tmp_path), train_dataset=PACKED)


def test_the_probe_alone_catches_a_recurrent_layer(monkeypatch):
    monkeypatch.setattr(isolation, "_ruled_out", lambda _: None)
    with pytest.raises(ValueError, match="changing one document changed the next"):
        isolation.require_isolation(tiny_model("lfm2", layer_types=["conv", "full_attention"]))


def test_the_model_generates_normally_during_and_after_and_loads_plainly(tmp_path):
    tiny_model().save_pretrained(tmp_path / "base")
    model = lab.add_lora(AutoModelForCausalLM.from_pretrained(tmp_path / "base"))
    prompt, written = (
        {"input_ids": torch.tensor([[0, 5, 6]]), "attention_mask": torch.tensor([[0, 1, 1]])},
        [],
    )

    class Writer(TrainerCallback):
        def on_step_end(self, *_, **__):
            written.append(model.generate(**prompt, max_new_tokens=5))

    trainer = PackedTrainer(
        model,
        arguments(tmp_path, max_steps=2, learning_rate=0.05),
        train_dataset=PACKED,
        callbacks=[Writer()],
    )
    trainer.train()
    trainer.save_model(tmp_path / "adapter")
    loaded = PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(tmp_path / "base"), tmp_path / "adapter"
    )
    assert_same(loaded(**prompt).logits, model(**prompt).logits)
    assert written[-1].equal(loaded.generate(**prompt, max_new_tokens=5))
    assert not any(
        getattr(vars(m).get("forward"), "func", None) is kernels._layer_forward
        for m in model.modules()
    )


def test_resuming_gives_the_same_weights(tmp_path):
    def weights(folder, checkpoint=None):
        model = tiny_model("gpt2", resid_pdrop=0.1, attn_pdrop=0.1)
        settings = arguments(
            folder,
            max_steps=7,
            per_device_train_batch_size=1,
            learning_rate=0.01,
            save_strategy="steps",
            save_steps=3,
        )
        PackedTrainer(model, settings, train_dataset=PACKED).train(checkpoint)
        return model.state_dict()

    whole = weights(tmp_path / "a")
    torch.testing.assert_close(
        weights(tmp_path / "b", str(tmp_path / "a/checkpoint-3")), whole, atol=0, rtol=0
    )


def test_a_batch_with_no_label_leaves_the_weights_finite(tmp_path):
    rows = Dataset.from_list(
        [{"input_ids": [5, 6, 7], "labels": [5, -100, 7], "seq_lengths": [2, 1]}]
    )
    model = tiny_model()
    settings = arguments(tmp_path, max_steps=2, logging_nan_inf_filter=False)
    assert PackedTrainer(model, settings, train_dataset=rows).train().training_loss == 0
    torch.testing.assert_close(model.state_dict(), tiny_model().state_dict())


def test_mixed_precision_stays_close(tmp_path):
    settings = arguments(tmp_path, max_steps=1, bf16=True, per_device_train_batch_size=99)
    loss = PackedTrainer(tiny_model(), settings, train_dataset=PACKED).train().training_loss
    assert loss == pytest.approx(one_by_one(tiny_model(), ROWS)[0], rel=0.01)


def test_the_variable_length_kernel_is_given_the_right_arguments(tmp_path, monkeypatch):
    """A loop that follows the kernel's documentation stands in for it, since it needs a GPU."""

    def stand_in(query, key, value, edges, _, longest, __, *, scale, window_size):
        assert (edges.dtype, longest, window_size[1]) == (torch.int32, edges.diff().max(), 0)
        places = torch.arange(len(query))
        owners, gaps = torch.bucketize(places, edges, right=True), places[:, None] - places
        allowed = (owners[:, None] == owners) & (gaps >= 0) & (gaps <= window_size[0])
        heads_first = (x.transpose(0, 1) for x in (query, key, value))
        return torch.nn.functional.scaled_dot_product_attention(
            *heads_first, allowed, scale=scale
        ).transpose(0, 1)

    monkeypatch.setattr("torch.nn.attention.varlen.varlen_attn", stand_in)
    monkeypatch.setattr(attention, "_has_variable_length_kernel", lambda *_: True)
    monkeypatch.setattr(attention, "_attend", None)
    model = tiny_model("mistral")
    assert_same(one_update(copy.deepcopy(model), tmp_path), one_by_one(model, ROWS))


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seq_lengths": [1, 1]}, r"Row 1 of `train_dataset` has 3 tokens.*\[1, 1\]"),
        ({"seq_lengths": [3, 0]}, "Row 1 .*1 or more"),
        ({"labels": [5]}, "Row 1 .*3 'input_ids' and 1 'labels'"),
        ({"input_ids": [5] * 17, "labels": [5] * 17, "seq_lengths": [17]}, "17 positions"),
    ],
)
def test_bad_rows_are_named_before_training(tmp_path, change, message, as_list):
    good = {"input_ids": [5, 6, 7], "labels": [5, 6, 7], "seq_lengths": [2, 1]}
    rows, model = [good, good | change], tiny_model("gpt2", max_position_embeddings=16)
    with pytest.raises(ValueError, match=message):
        PackedTrainer(
            model, arguments(tmp_path), train_dataset=rows if as_list else Dataset.from_list(rows)
        )


def test_what_it_cannot_honour_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"Row 0 of `train_dataset`.*pack\(encode"):
        PackedTrainer(tiny_model(), arguments(tmp_path), train_dataset=ROWS)
    with pytest.raises(ValueError, match="`compute_metrics`"):
        PackedTrainer(tiny_model(), arguments(tmp_path), compute_metrics=print)
    with pytest.raises(ValueError, match="Leave `data_collator` out"):
        PackedTrainer(tiny_model(), arguments(tmp_path), print)
