"""What reads a model gives on a GPU, in each type, what it gives on the CPU in fp32."""

import copy

import pytest
import torch
from transformers import (
    AutoModel,
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
)

from course_utils import PadCollator, context, encode, generate, make_rollout, padding, tokens
from course_utils.core.generation import UNFILTERED
from tests.audit.runs import EXAMPLES, TEXTS
from tests.support import shared_tokenizer, tiny_model

ROUNDING = {torch.float32: 1e-4, torch.float16: 0.01, torch.bfloat16: 0.08}
pytestmark = pytest.mark.parametrize("dtype", ROUNDING, ids=str)


def on_both(dtype, kind, tokenizer, **settings):
    model = tiny_model(kind, tokenizer, **{"hidden_size": 64, "initializer_range": 0.1} | settings)
    return model, copy.deepcopy(model).to("cuda", dtype)


def assert_close(found, expected, dtype):
    found, expected = (torch.as_tensor(x).cpu().float() for x in (found, expected))
    torch.testing.assert_close(found, expected, atol=ROUNDING[dtype], rtol=0)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "gemma2", "t5"])
def test_losses_of_answers(dtype, kind):
    words = shared_tokenizer("t5" if kind == "t5" else "base")
    cpu, gpu = on_both(dtype, kind, words, initializer_factor=0.3)
    rows = encode(EXAMPLES, words, 512)
    assert_close(tokens.answer_losses(gpu, rows), tokens.answer_losses(cpu, rows), dtype)


def test_perplexity(dtype, base):
    ids = base(" ".join(TEXTS)).input_ids
    expected, found = (
        context.windowed_perplexity(model, ids, 64, 16) for model in on_both(dtype, "llama", base)
    )
    assert found == pytest.approx(expected, rel=ROUNDING[dtype])


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mistral"])
@pytest.mark.parametrize("settings", [{}, UNFILTERED], ids=["greedy", "sampled"])
def test_generated_tokens_have_the_chances_that_scoring_gives(dtype, base, kind, settings):
    cpu, gpu = on_both(dtype, kind, base)
    queries = base(TEXTS[:7]).input_ids
    answers = generate(gpu, base, queries, 9, 4, log_probs=True, **settings)
    rollout = make_rollout(queries, [answer.ids for answer in answers], 0, ())
    drawn = rollout.spread(torch.tensor([x for answer in answers for x in answer.log_probs]))
    expected, found = (padding.score_rollout(model, rollout)[0] for model in (cpu, gpu))
    assert_close(drawn, expected, dtype)
    assert_close(found, expected, dtype)


def test_padding_shows_only_where_positions_are_wrong(dtype, base):
    _, model = on_both(dtype, "gpt2", base)
    right = dict(PadCollator(base)(encode(EXAMPLES, base, 512).take(4).to_list()))
    left = {name: values.flip(1) for name, values in right.items() if name != "position_ids"}
    repaired = left | {"position_ids": padding.positions_from_mask(left["attention_mask"])}
    assert padding.padding_effect(model, right) < ROUNDING[dtype]
    assert padding.padding_effect(model, repaired) < ROUNDING[dtype]
    assert padding.padding_effect(model, left) > 0.5


@pytest.mark.parametrize(
    ("read", "auto"),
    [
        (context.classify_documents, AutoModelForSequenceClassification),
        (context.embed_documents, AutoModel),
        (context.answer_questions, AutoModelForQuestionAnswering),
    ],
)
def test_encoders_over_windows(dtype, read, auto):
    words, texts = shared_tokenizer("bert"), [" ".join(TEXTS[:count]) for count in (1, 3, 9)]
    asked = ["Why?"] * (read is context.answer_questions)
    models = on_both(dtype, "bert", words, auto=auto)
    results = [read(model, words, *asked, texts, 64, 16) for model in models]
    expected, found = ([x.score for x in own] if asked else own for own in results)
    assert_close(found, expected, dtype)
