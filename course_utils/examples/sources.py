"""Turning what a settings cell names into training and held-out examples."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from random import Random

import datasets
from datasets import Dataset, DatasetDict

from course_utils import paths
from course_utils.examples.cells import as_messages
from course_utils.examples.columns import standard_names
from course_utils.examples.files import SUFFIXES, read_examples, suffix_of
from course_utils.examples.shapes import find_shape

BUNDLED = ("questions", "chats", "openings")


def load_examples(source: str | Path, *, columns: Mapping[str, str] | None = None) -> DatasetDict:
    """Load `train` and `held_out` from a bundled name, a file, a folder or a Hub data set.

    A source's own test or validation split is held out. Without one, a fixed fifth is, and
    examples that open with the same prompt stay on one side.
    """
    if source in BUNDLED:
        files = {name: paths.DATA / f"{source}.{name}.jsonl" for name in ("train", "held_out")}
        return DatasetDict({name: read_examples(file) for name, file in files.items()})
    path = Path(source).expanduser()
    if path.is_file():
        return split_examples(read_examples(path, columns=columns))

    splits = open_folder_or_hub(path if path.is_dir() else source)
    test = next((name for name in ("held_out", "test", "validation") if name in splits), None)
    if len(splits) > 1 and "train" not in splits:
        raise ValueError(
            f"{str(source)!r} has the splits {list(splits)} and none called 'train'. Save the one "
            "that you want with `dataset.to_json('examples.jsonl')` and name that file."
        )
    train = _standardise(splits.get("train", next(iter(splits.values()))), columns)
    if test is None or len(splits) == 1:
        return split_examples(train)
    return DatasetDict(train=train, held_out=_standardise(splits[test], columns))


def open_folder_or_hub(source: str | Path) -> Mapping[str, Dataset]:
    folder = Path(source)
    if (folder / "state.json").exists():
        return {"train": Dataset.load_from_disk(str(folder))}
    if (folder / "dataset_dict.json").exists():
        return DatasetDict.load_from_disk(str(folder))
    if suffix_of(folder) in SUFFIXES and not folder.exists():
        raise FileNotFoundError(f"There is no file {folder.absolute()}. Check the DATA setting.")
    try:
        return datasets.load_dataset(str(source))
    except Exception as error:  # The Hub's HTTP errors share no base class with the others.
        raise OSError(
            f"Cannot load the data {str(source)!r} ({error}). Set DATA to one of {BUNDLED}, a "
            "file, a folder of data, or a Hub data set that you can reach."
        ) from None


def _standardise(dataset: Dataset, columns: Mapping[str, str] | None) -> Dataset:
    names = standard_names(dataset.column_names, columns)
    changed = {name: standard for standard, name in names.items() if name != standard}
    dataset = dataset.select_columns(list(names.values())).rename_columns(changed)
    if "messages" in changed.values():  # ShareGPT's turns have other fields too.
        return dataset.map(
            lambda x: {"messages": as_messages(x["messages"])}, remove_columns="messages"
        )
    return dataset


def prompt_groups(dataset: Dataset) -> list[list[int]]:
    """The rows that open with each prompt, whatever its case and spacing."""
    groups: dict[str, list[int]] = {}
    prompts = dataset.select_columns(find_shape(dataset.column_names).required[0])
    for row, opening in enumerate(prompts.to_list()):
        (text,) = opening.values()
        if isinstance(text, list):
            text = next((turn["content"] for turn in text if turn["role"] == "user"), "")
        groups.setdefault(" ".join(str(text).casefold().split()), []).append(row)
    return list(groups.values())


def split_examples(dataset: Dataset, held_out_share: float = 0.2) -> DatasetDict:
    """A fixed split into `train` and `held_out`, in which equal prompts stay on one side."""
    if not 0 < held_out_share < 1:
        raise ValueError(f"`held_out_share` must be between 0 and 1, not {held_out_share!r}.")
    groups = prompt_groups(dataset)
    if len(groups) < 2:
        raise ValueError("The data needs two different prompts at least, to hold one out.")
    count = min(len(groups) - 1, max(1, round(len(groups) * held_out_share)))
    held_out = set(chain.from_iterable(Random(0).sample(groups, count)))
    train = [row for row in range(len(dataset)) if row not in held_out]
    return DatasetDict(train=dataset.select(train), held_out=dataset.select(sorted(held_out)))
