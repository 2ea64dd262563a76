import random

import numpy as np
import pytest
import torch
from datasets import Dataset, Features, IterableDataset, List, Value

from course_utils import pack, plan_packs
from course_utils.packing import (
    additive_mask,
    document_ids,
    document_labels,
    document_mask,
    document_positions,
    documents_from_separators,
    tables,
)
from tests.support import tiny_model


def best_fit_decreasing(lengths, size):
    fills = []
    for length in sorted(lengths, reverse=True):
        fitting = [row for row, fill in enumerate(fills) if fill + length <= size]
        if fitting:
            fills[max(fitting, key=fills.__getitem__)] += length
        else:
            fills.append(length)
    return sorted(fills)


@pytest.mark.parametrize("size", [1, 7, 64, 300, 70_000])
def test_the_plan_fills_rows_as_the_textbook_loop_does(size):
    generator = random.Random(size)
    for _ in range(30):
        most = generator.randint(1, size)
        lengths = [generator.randint(1, most) for _ in range(generator.randint(1, 120))]
        fills = np.bincount(plan_packs(lengths, size), lengths)
        assert sorted(fills) == best_fit_decreasing(lengths, size)


def test_rows_are_deterministic_and_not_sorted_by_length():
    lengths = np.random.default_rng(0).integers(1, 100, 2000)
    rows = plan_packs(lengths, 100)
    assert (rows == plan_packs(iter(lengths.tolist()), 100)).all()
    longest = [lengths[rows == row].max() for row in range(rows.max() + 1)]
    assert abs(np.corrcoef(longest, range(len(longest)))[0, 1]) < 0.1
    assert len(plan_packs([], 8)) == 0


def examples(count):
    generator = random.Random(0)
    lengths = [generator.randint(1, 20) for _ in range(count)]
    return Dataset.from_list(
        [
            {"input_ids": [*range(n, n + length)], "weights": [n / 2] * length, "name": f"n{n}"}
            for n, length in enumerate(lengths)
        ]
    )


def unpacked(rows):
    found = []
    for row in rows:
        assert sum(row["seq_lengths"]) == len(row["input_ids"]) <= 32
        edges = np.cumsum([0, *row["seq_lengths"]])
        for name, start, end in zip(row["name"], edges, edges[1:], strict=False):
            found.append({k: row[k][start:end] for k in ("input_ids", "weights")} | {"name": name})
    return sorted(found, key=repr)


@pytest.mark.parametrize("form", ["plain", "filtered", "chunked", "torch", "stream"])
def test_every_example_and_column_comes_through_whole(form, monkeypatch):
    dataset = examples(200)
    if form == "filtered":
        dataset = dataset.shuffle(seed=0).select(range(0, 200, 3))
    if form == "chunked":
        dataset = dataset.map(lambda row: {}, writer_batch_size=7).flatten_indices(
            writer_batch_size=7
        )
        monkeypatch.setattr(tables, "_TOKENS_PER_CHUNK", 100)
    given = {"torch": dataset.with_format("torch"), "stream": dataset.to_iterable_dataset()}
    assert unpacked(pack(given.get(form, dataset), 32, buffer_size=50)) == sorted(dataset, key=repr)


def test_a_stream_is_read_one_buffer_at_a_time():
    def endless():
        for number in range(10**12):
            assert number <= 100, "read past the buffer"
            yield {"input_ids": [number] * 5}

    row = next(iter(pack(IterableDataset.from_generator(endless), 32, buffer_size=60)))
    assert row["seq_lengths"] == [5] * 6


def test_no_more_rows_than_trl():
    dataset = examples(3000).select_columns("input_ids")
    assert len(pack(dataset, 32)) <= len(pytest.importorskip("trl").pack_dataset(dataset, 32))


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {name: [1] * 9 for name in ("input_ids", "labels", "attention_mask")},
            "Row 3 has 9 tokens",
        ),
        ({name: [] for name in ("input_ids", "labels", "attention_mask")}, "Row 3 is empty"),
        ({"labels": [1]}, "Row 3 has 2 'input_ids' and 1 'labels'"),
        ({"attention_mask": [1, 0]}, "Row 3 is padded already"),
    ],
)
def test_bad_rows_are_named(change, message, is_stream):
    good = {"input_ids": [5, 6], "labels": [5, 6], "attention_mask": [1, 1]}
    dataset = Dataset.from_list([good] * 3 + [good | change])
    with pytest.raises(ValueError, match=message):
        list(pack(dataset.to_iterable_dataset() if is_stream else dataset, 8, buffer_size=2))


def test_data_that_is_not_ready_to_pack():
    with pytest.raises(ValueError, match="Call `encode` first"):
        pack(Dataset.from_list([{"text": "a"}]), 8)
    with pytest.raises(ValueError, match="packed already"):
        pack(pack(examples(3), 32), 32)
    with pytest.raises(ValueError, match="whole numbers"):
        plan_packs([1.5], 8)


def test_ids_positions_labels_and_masks():
    documents = torch.nn.functional.pad(document_ids([[2, 3], [1, 1]]), (0, 1))
    assert documents.tolist() == [[1, 1, 2, 2, 2, 0], [1, 2, 0, 0, 0, 0]]
    assert document_positions(documents).tolist() == [[0, 1, 0, 1, 2, 0], [0] * 6]
    assert document_labels([[7] * 6] * 2, documents).tolist() == [
        [-100, 7, -100, 7, 7, -100],
        [-100] * 6,
    ]
    for window in (None, 1, 2):
        for row, mask in zip(
            documents.tolist(), document_mask(documents, window)[:, 0], strict=True
        ):
            assert mask.tolist() == [
                [i == j or (row[i] == row[j] != 0 and 0 < i - j < (window or 9)) for j in range(6)]
                for i in range(6)
            ]
    with pytest.raises(ValueError, match="Row 1 of `seq_lengths`"):
        document_ids([[2], [4, 0]])


@pytest.mark.parametrize(
    ("ids", "options", "expected"),
    [
        ([1, 7, 6, 1, 7, 6, 0, 0], {"pad_id": 0}, [1, 1, 1, 2, 2, 2, 0, 0]),
        ([7, 6, 8, 9], {}, [1, 1, 2, 2]),
        ([7, 8], {}, [1, 1]),
        ([7, 6, 6, 8, 6], {}, [1, 1, 1, 2, 2]),
        ([7, 6, 8, 6, 6, 6], {"pad_id": 6}, [1, 1, 2, 2, 0, 0]),
        ([7, 6, 8, 6, 6], {"attention_mask": [1, 1, 1, 0, 0]}, [1, 1, 2, 0, 0]),
        ([6, 6, 7, 6, 8], {"attention_mask": [0, 0, 1, 1, 1]}, [0, 0, 1, 1, 2]),
        ([0, 7, 0, 8, 6, 0], {"pad_id": 0}, [0, 1, 1, 1, 1, 0]),
        ([6, 7, 6], {}, [1, 2, 2]),
    ],
)
def test_documents_from_separators(ids, options, expected):
    assert documents_from_separators([ids], 6, **options).tolist() == [expected]


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mistral"])
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_the_additive_mask_isolates_under_both_attentions(kind, attention):
    model, ids, documents = tiny_model(kind), torch.arange(10, 22)[None], document_ids([[4, 8]])
    model.set_attn_implementation(attention)
    alone = torch.cat([model(part).logits for part in ids.split([4, 8], 1)], 1)

    def error(mask):
        return (
            (
                model(ids, attention_mask=mask, position_ids=document_positions(documents)).logits
                - alone
            )
            .abs()
            .max()
        )

    assert error(additive_mask(document_mask(documents, 5 if kind == "mistral" else None))) < 1e-4
    assert error(torch.ones_like(ids)) > 0.1, "the broken twin"


@pytest.mark.parametrize("kind", ["bool", "int8", "int64", "float32"])
def test_columns_of_any_type_and_rows_chosen_twice(kind):
    rows = [{"input_ids": [n] * n, "extra": np.full(n, n % 2, kind).tolist()} for n in range(1, 9)]
    chosen = [7, 0, 0, 3, 7, 2, 2, 2, 5, 1, 4]
    features = Features(input_ids=List(Value("int32")), extra=List(Value(kind)))
    packed = pack(Dataset.from_list(rows, features).select(chosen), 12)
    ids = np.concatenate(list(packed["input_ids"]))
    assert sorted(ids) == sorted(id_ for row in chosen for id_ in rows[row]["input_ids"])
    assert np.concatenate(list(packed["extra"])).tolist() == (ids % 2).tolist()
