"""Long articles, with summaries and with questions whose answers are located in the text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from course_utils import paths
from course_utils.examples.decoding import read_bytes
from course_utils.examples.files import naming
from course_utils.examples.json_records import records
from course_utils.examples.sources import open_folder_or_hub

_PARAGRAPH = "\n\n"


@dataclass(frozen=True)
class Question:
    question: str
    answer: str
    start: int
    text: str = field(repr=False)
    """The whole article."""

    @property
    def end(self) -> int:
        return self.start + len(self.answer)

    @property
    def position(self) -> float:
        """How far through the article the answer is, from 0 to 1."""
        return self.start / len(self.text)

    @property
    def paragraph(self) -> str:
        before = self.text[: self.start].replace("\r\n", "\n").rpartition(_PARAGRAPH)[2]
        after = self.text[self.end :].replace("\r\n", "\n").partition(_PARAGRAPH)[0]
        return before + self.answer + after


@dataclass(frozen=True)
class Article:
    title: str
    text: str = field(repr=False)
    summary: str = field(repr=False)
    questions: list[Question] = field(repr=False)


def load_articles(source: str | Path = "articles") -> list[Article]:
    """The bundled articles, or those of a JSON Lines file, a folder or a Hub data set.

    A row has `text`, and perhaps `title`, `summary` and `questions`, each with a `question`, an
    `answer` and, if that occurs twice, its `start`. Rows in SQuAD's columns are joined by title.
    """
    path = paths.DATA / "articles.jsonl" if source == "articles" else Path(source).expanduser()
    if path.is_file():
        with naming(path):
            rows, *_ = records(read_bytes(path), None)
    else:
        splits = open_folder_or_hub(path if path.is_dir() else source)
        rows = splits.get("validation", next(iter(splits.values()))).to_list()
    if not rows:
        raise ValueError(f"{str(source)!r} holds no articles.")
    return articles_from(rows)


def articles_from(rows: list[dict[str, Any]]) -> list[Article]:
    articles = []
    try:
        for row in _join_by_title(rows) if "answers" in rows[0] else rows:
            articles.append(_article(row))
    except (KeyError, TypeError, ValueError) as error:
        reason = f"it has no {error} field" if isinstance(error, KeyError) else error
        raise ValueError(f"Article {len(articles)}: {reason}.") from None
    return articles


def _article(row: Mapping[str, Any]) -> Article:
    text, questions = row["text"], []
    if not isinstance(text, str) or not text.strip():
        raise ValueError("its 'text' is empty")
    for asked in row.get("questions") or []:
        answer, start = str(asked["answer"]), asked.get("start")
        if start is None and text.count(answer) != 1:
            raise ValueError(f"{answer!r} occurs {text.count(answer)} times. Give its 'start'")
        start = text.find(answer) if start is None else int(float(start))
        if not answer.strip() or start < 0 or not text.startswith(answer, start):
            raise ValueError(f"the answer {answer!r} is not at character {start}")
        questions.append(Question(str(asked["question"]), answer, start, text))
    return Article(str(row.get("title") or ""), text, str(row.get("summary") or ""), questions)


def _join_by_title(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    articles: dict[str, dict[str, Any]] = {}
    for row in rows:
        article = articles.setdefault(
            row["title"], {"title": row["title"], "text": "", "questions": []}
        )
        if row["context"] not in article["text"]:
            article["text"] += _PARAGRAPH * bool(article["text"]) + row["context"]
        if answers := row["answers"]["text"]:
            start = article["text"].index(row["context"]) + int(row["answers"]["answer_start"][0])
            article["questions"].append(
                {"question": row["question"], "answer": answers[0], "start": start}
            )
    return list(articles.values())
