import re
from itertools import product

import datasets
import numpy as np
import pytest
from datasets import Dataset, DatasetDict

from course_utils.examples import load_examples, split_examples

ROWS = [{"question": f"Question {n // 2}?", "answer": f"Answer {n}."} for n in range(40)]


def overlap(first, second):
    first, second = (set(re.findall(r"\w+", text.casefold())) for text in (first, second))
    return len(first & second) / len(first | second)


def written(example):
    turns = [turn["content"] for turn in example.get("messages", [])]
    return " ".join(turns or [example["question"], example["answer"]])


@pytest.mark.parametrize(("name", "sizes"), [("questions", (320, 80)), ("chats", (44, 16))])
def test_bundled_splits_share_no_near_duplicate(name, sizes):
    train, held_out = ([*map(written, split)] for split in load_examples(name).values())
    assert (len(train), len(held_out)) == sizes
    assert max(overlap(*pair) for pair in product(train, held_out)) < 0.5
    assert overlap(train[0], train[0].upper() + " Thanks!") > 0.5, "a near-duplicate would show"


def test_bundled_answers_have_a_long_tail():
    lengths = [len(answer.split()) for answer in load_examples("questions")["train"]["answer"]]
    assert max(lengths) > 5 * np.median(lengths)


@pytest.mark.parametrize("form", ["file", "folder", "saved"])
def test_a_source_without_splits_keeps_equal_prompts_on_one_side(tmp_path, form):
    dataset = Dataset.from_list(ROWS)
    if form == "saved":
        dataset.save_to_disk(tmp_path)
    else:
        dataset.to_json(tmp_path / "rows.jsonl")
    train, held_out = load_examples(
        tmp_path / "rows.jsonl" if form == "file" else tmp_path
    ).values()
    assert (len(train), len(held_out)) == (32, 8)
    assert not set(train["question"]) & set(held_out["question"])


def test_a_hub_name_goes_to_load_dataset_and_keeps_its_test_split(tmp_path, monkeypatch):
    """A folder laid out as a Hub repository stands in for the Hub."""
    rows = Dataset.from_list(ROWS).rename_columns({"question": "instruction", "answer": "response"})
    for name, split in DatasetDict(train=rows.take(30), test=rows.skip(30)).items():
        split.to_parquet(tmp_path / "owner/name/data" / f"{name}-00000-of-00001.parquet")
    load = datasets.load_dataset
    monkeypatch.setattr(datasets, "load_dataset", lambda name: load(str(tmp_path / name)))
    assert load_examples("owner/name")["held_out"].to_list() == ROWS[30:]


def test_sources_that_cannot_be_loaded(tmp_path):
    with pytest.raises(FileNotFoundError, match="DATA setting"):
        load_examples(tmp_path / "missing.jsonl")
    with pytest.raises(OSError, match=r"Cannot load the data.*Set DATA"):
        load_examples(tmp_path)


@pytest.mark.parametrize("order", [("id", "question", "answer"), ("answer", "id", "question")])
def test_equal_prompts_stay_together_whichever_column_is_first(order):
    columns = {"id": range(50), "question": list("abcde") * 10, "answer": map(str, range(50))}
    parts = split_examples(Dataset.from_dict({name: list(columns[name]) for name in order}))
    assert set(parts["train"]["question"]).isdisjoint(parts["held_out"]["question"])
