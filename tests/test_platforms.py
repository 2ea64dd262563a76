"""What would differ on Windows, a Mac or a GPU, as far as Linux with a CPU can show it."""

import ast

import pytest
import torch
import transformers
from datasets import Dataset

from course_utils import PackedTrainer, PadCollator, encode, lab, pack, paths
from course_utils.audit import Finding, check_examples
from course_utils.audit.report import _title
from tests.chapters import CHAPTERS
from tests.support import arguments, tiny_model

SOURCES = {
    str(path): path.read_text(encoding="utf-8")
    for path in (paths.NOTEBOOKS.parent / "course_utils").rglob("*.py")
} | {
    f"{name}, cell {number}": cell.source
    for name, notebook in CHAPTERS.items()
    for number, cell in enumerate(notebook.cells)
    if cell.cell_type == "code"
}
ROWS = [{"input_ids": [5, 6, 7, 2], "labels": [5, 6, 7, 2]}] * 2


def unportable(source):
    found = []
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        name, keywords = ast.unparse(call.func), {keyword.arg for keyword in call.keywords}
        is_text = name.endswith((".read_text", ".write_text")) or (
            name.startswith("subprocess.") and "text" in keywords
        )
        if (
            name in ("os.fork", "os.system", "os.popen", "os.symlink")
            or "shell" in keywords
            or (is_text and "encoding" not in keywords)
        ):
            found.append(name)
    return found


def test_nothing_needs_a_shell_a_fork_or_a_default_encoding():
    # A cell with ! or % would not parse at all.
    assert {name: found for name, code in SOURCES.items() if (found := unportable(code))} == {}
    twins = "os.fork(); subprocess.run(a, text=True); f(shell=True); path.read_text()"
    assert len(unportable(twins)) == 4


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA would be chosen first")
def test_a_trainer_stays_off_mps(monkeypatch, tmp_path):
    monkeypatch.setattr(transformers.training_args, "is_torch_mps_available", lambda: True)
    assert transformers.TrainingArguments(tmp_path).device.type == "mps"  # The fault.
    assert lab.training_arguments(tiny_model(), output_dir=tmp_path).device.type == "cpu"


def test_no_chapter_or_module_leaves_the_device_to_trainer():
    for name, code in SOURCES.items():
        for call in (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)):
            if ast.unparse(call.func).endswith("TrainingArguments"):
                # Settings that arrive through ** must be spelled out in the same chapter or file.
                whole = "".join(v for k, v in SOURCES.items() if k.startswith(name.split(",")[0]))
                keywords = {keyword.arg for keyword in call.keywords}
                assert "use_cpu" in keywords or (None in keywords and '"use_cpu"' in whole), name


def test_a_finding_prints_on_a_windows_console():
    found = Finding("stop-token-masked", "error", "", "", "04_pad_and_eos")
    assert _title(found).encode("cp1252").startswith(b"x error")


def test_a_model_is_measured_in_fp32_after_mixed_precision_training(base):
    model, ids = tiny_model(), torch.tensor([[5, 6, 7]])
    before = model(ids).logits
    lab.train(model, ROWS, PadCollator(base), 1, learning_rate=0.0, bf16=True)
    assert torch.equal(model(ids).logits, before)


def test_scores_that_overflow_fp16_in_eager_attention_do_not_rule_a_model_out(tmp_path):
    model, ids = tiny_model("qwen2"), torch.tensor([[5, 6, 7]])
    for layer in model.model.layers:  # Qwen2.5's query and key biases are this large.
        for projection in (layer.self_attn.q_proj, layer.self_attn.k_proj):
            projection.weight.data.zero_()
            projection.bias.data.fill_(100)
    with torch.autocast("cpu", torch.float16):
        model.set_attn_implementation("eager")
        assert model(ids).logits.isnan().any()
        model.set_attn_implementation("sdpa")
        trainer = PackedTrainer(
            model, arguments(tmp_path), train_dataset=pack(Dataset.from_list(ROWS), 8)
        )
        assert trainer.compute_loss(model, next(iter(trainer.get_train_dataloader()))).isfinite()


def test_checking_examples_leaves_a_live_trainer_usable(base, tmp_path):
    examples = Dataset.from_dict({"question": ["Hot?"], "answer": ["No."], "tags": [["ice"]]})
    rows, settings = encode(examples, base, 32), arguments(tmp_path, max_steps=1)
    trainer = transformers.Trainer(tiny_model(tokenizer=base), settings, PadCollator(base), rows)
    assert not check_examples(examples, base).has_errors
    assert trainer.train().global_step == 1
