"""What chapter 13 stands on: resuming, the trial batch and the export."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from course_utils import generate, lab
from course_utils.core.prompts import PromptFormat
from course_utils.schedule import try_longest_batch
from course_utils.tokens import export_model
from tests.lab.resumable import new_trainer
from tests.packing.reference import examples
from tests.support import chat, own_tokenizer, tiny_model


@pytest.fixture
def saved(tmp_path):
    tiny_model().save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def finished(trainer, folder):
    checkpoint = lab.find_checkpoint(trainer, folder)
    lab.run_quietly(trainer, checkpoint)
    return checkpoint and Path(checkpoint).name, trainer.model.state_dict()


def test_a_killed_run_resumes_to_the_same_weights(saved, tmp_path):
    command = [sys.executable, "-m", "tests.lab.resumable", saved, tmp_path / "runs"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True).returncode
    assert len(list(tmp_path.glob("runs/*/checkpoint-*"))) == 3, "the third is half written"
    start, expected = finished(new_trainer(saved), tmp_path / "elsewhere")
    assert start is None
    for name in ("checkpoint-6", "checkpoint-12"):  # Once more, when it has finished.
        start, weights = finished(new_trainer(saved), tmp_path / "runs")
        assert start == name
        torch.testing.assert_close(weights, expected, atol=0, rtol=0)


def test_a_checkpoint_from_fp16_resumes_in_another_precision(saved, tmp_path):
    _, expected = finished(new_trainer(saved), tmp_path / "runs")
    (last,) = tmp_path.glob("runs/*/checkpoint-12")
    torch.save(torch.GradScaler("cpu").state_dict(), last / "scaler.pt")
    with pytest.raises(AttributeError):
        new_trainer(saved).train(str(last))
    start, weights = finished(new_trainer(saved), tmp_path / "runs")
    assert start == last.name
    torch.testing.assert_close(weights, expected, atol=0, rtol=0)


@pytest.mark.parametrize(
    "change", [{"learning_rate": 0.02}, {"rank": 4}, {"rows": examples(seed=1)}]
)
def test_another_run_is_neither_resumed_nor_overwritten(saved, tmp_path, change):
    finished(new_trainer(saved), tmp_path / "runs")
    before = {path: path.read_bytes() for path in tmp_path.glob("runs/*/*/*")}
    assert finished(new_trainer(saved, **change), tmp_path / "runs")[0] is None
    assert before and all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.parametrize(
    ("batch", "checkpointing", "words"),
    [
        (4, False, "size of 2, an accumulation of 6 and activation checkpointing off"),
        (1, False, "size of 1, an accumulation of 3 and activation checkpointing on"),
        (1, True, "Lower `max_length`"),
    ],
)
def test_a_batch_that_does_not_fit_gets_equivalent_settings(saved, batch, checkpointing, words):
    trainer, widths = (
        new_trainer(saved, per_device_train_batch_size=batch, gradient_accumulation_steps=3),
        [],
    )
    if checkpointing:
        lab.enable_checkpointing(trainer.model)
    try_longest_batch(trainer)
    assert all(weights.grad is None for weights in trainer.model.parameters())

    def run_out(_, inputs):
        widths.append(inputs[0].numel())
        raise torch.OutOfMemoryError("CUDA out of memory.")

    trainer.model.get_input_embeddings().register_forward_pre_hook(run_out)
    with pytest.raises(MemoryError, match=words):
        try_longest_batch(trainer)
    assert widths == [sum(sorted(map(len, trainer.train_dataset["input_ids"]))[-batch:])]


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize(
    ("name", "settings"), [("base", {}), ("base", {"add_bos_token": True}), ("instruct", {})]
)
def test_the_libraries_alone_give_the_same_answer(tmp_path, name, settings, merged):
    tokenizer, folder = own_tokenizer(name, **settings), tmp_path / "out"
    tiny_model(tokenizer=tokenizer, eos_token_id=77).save_pretrained(tmp_path / "base")
    model = lab.add_lora(
        AutoModelForCausalLM.from_pretrained(tmp_path / "base"), init_lora_weights=False
    )
    turns = chat("Hi", "Hello.", "Why?", system="Be brief.")["messages"]
    (expected,) = generate(model, tokenizer, [turns], 6)
    export_model(model, tokenizer, folder, merged=merged)
    with pytest.raises(FileExistsError):
        export_model(model, tokenizer, folder)

    loaded = AutoModelForCausalLM.from_pretrained(folder if merged else tmp_path / "base")
    loaded = loaded if merged else PeftModel.from_pretrained(loaded, folder)
    inputs = AutoTokenizer.from_pretrained(folder).apply_chat_template(
        turns, add_generation_prompt=True, return_tensors="pt"
    )
    assert inputs.input_ids.tolist() == PromptFormat(
        tokenizer, encoder_decoder=False, rendered=None
    ).prompt_ids([turns])
    assert loaded.generate(**inputs, max_new_tokens=6)[0, -6:].tolist() == expected.ids
    assert GenerationConfig.from_pretrained(folder).eos_token_id == [tokenizer.eos_token_id, 77]
