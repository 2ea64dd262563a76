import pytest
import torch

from course_utils import generate, lab
from course_utils.core import caching
from course_utils.core.generation import Generation
from course_utils.tokens import stop_rate
from tests.support import chat, own_tokenizer, shared_tokenizer, tiny_model

PROMPTS = ["Ice", "The fire in the old mill burned all night and", "Why is the sky", "1 2 3 4"]


def greedy(model, ids, count):
    """One prompt, no cache, no padding."""
    ids, new = torch.tensor([ids]), torch.zeros(1, 0, dtype=torch.long)
    for _ in range(count):
        if model.config.is_encoder_decoder:
            logits = model(ids, decoder_input_ids=torch.nn.functional.pad(new, (1, 0))).logits
        else:
            logits = model(torch.cat([ids, new], 1)).logits
        new = torch.cat([new, logits[:, -1:].argmax(-1)], 1)
    return new[0].tolist()


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gpt_neox", "mistral", "gemma2", "t5"])
def test_batches_equal_a_slow_loop_and_end_at_the_first_stop(kind):
    tokenizer = shared_tokenizer("t5" if kind == "t5" else "base")
    model = tiny_model(kind, tokenizer)
    whole = [greedy(model, tokenizer(prompt).input_ids, 8) for prompt in PROMPTS]
    stops = [whole[0][0], whole[1][3]]
    answers = generate(model, tokenizer, PROMPTS, 8, batch_size=3, stop_ids=stops)
    for ids, answer in zip(whole, answers, strict=True):
        end = min((ids.index(stop) for stop in stops if stop in ids), default=8)
        assert answer == Generation(ids[: end + 1], tokenizer.decode(ids[:end]), end < 8)


@pytest.mark.parametrize("settings", [{}, {"num_beams": 3}, {"prompt_lookup_num_tokens": 3}])
def test_a_cache_with_room_gives_the_librarys_tokens(base, monkeypatch, settings):
    model, ids, updates = tiny_model(tokenizer=base), [5, 6, 7, 5, 6, 8, 5], []
    expected = model.generate(torch.tensor([ids]), max_new_tokens=20, **settings)[0, 7:].tolist()
    update = caching._RoomyLayer.update
    monkeypatch.setattr(caching, "_ROOM", 4)
    monkeypatch.setattr(
        caching._RoomyLayer, "update", lambda *x, **y: updates.append(1) or update(*x, **y)
    )
    assert generate(model, base, [ids], 20, **settings)[0].ids == expected
    assert updates


def test_a_question_and_a_chat_are_formatted_as_for_training(instruct):
    model, asked = tiny_model(tokenizer=instruct), chat("Is ice hot?")["messages"]
    text = instruct.apply_chat_template(asked, add_generation_prompt=True, tokenize=False)
    prompts = [text, asked, {"question": "Is ice hot?"}, chat("Is ice hot?", "No.")]
    expected = greedy(model, instruct(text).input_ids, 4)
    assert [answer.ids for answer in generate(model, instruct, prompts, 4)] == [expected] * 4


def test_the_model_and_the_tokenizer_are_left_as_they_were():
    tokenizer = own_tokenizer("base")
    model = tiny_model(tokenizer=tokenizer).train()
    before = model.generation_config.to_dict()
    generate(model, tokenizer, PROMPTS, 2)
    assert (tokenizer.padding_side, tokenizer.pad_token, model.training) == ("right", None, True)
    assert model.generation_config.to_dict() == before
    assert not any("forward" in vars(x) or x._forward_pre_hooks for x in model.modules())


def test_each_row_may_have_an_adapter_of_its_own(base):
    plain = generate(tiny_model(tokenizer=base), base, PROMPTS[:2], 4)
    model = lab.add_lora(tiny_model(tokenizer=base), init_lora_weights=False)
    assert generate(model, base, PROMPTS[:2], 4) != plain
    assert generate(model, base, PROMPTS[:2], 4, adapter_names=["__base__"] * 2) == plain


def test_no_mlp_runs_on_padding(base):
    model, seen = tiny_model(tokenizer=base), []
    model.model.layers[0].mlp.up_proj.register_forward_hook(
        lambda _, inputs, __: seen.append(inputs[0].shape[:-1].numel())
    )
    generate(model, base, PROMPTS, 3)
    assert seen == [sum(map(len, base(PROMPTS).input_ids)), 4, 4]


def test_greedy_is_the_default_whatever_the_checkpoint_says(base):
    model = tiny_model(tokenizer=base)
    model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=3.0)
    assert generate(model, base, ["Ice"], 6)[0].ids == greedy(model, base("Ice").input_ids, 6)


def test_bad_input(base):
    model = tiny_model(tokenizer=base)
    assert generate(model, base, [], 4) == []
    with pytest.raises(TypeError, match=r"pass `\[prompt\]`"):
        generate(model, base, "Ice", 4)
    with pytest.raises(ValueError, match="Prompt 1 is empty"):
        generate(model, base, ["Ice", ""], 4)
    with pytest.raises(ValueError, match="`max_new_tokens` must be a whole number"):
        generate(model, base, ["Ice"], 0)


def test_stop_rate():
    assert stop_rate([Generation([], "", stopped) for stopped in (True, False, True, True)]) == 0.75
    with pytest.raises(ValueError, match="no generations"):
        stop_rate([])
