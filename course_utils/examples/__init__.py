"""Reading bundled, public and users' data."""

from course_utils.examples.articles import Article, Question, load_articles
from course_utils.examples.files import ExampleFile, read_examples, read_file
from course_utils.examples.shapes import prompt_of
from course_utils.examples.sources import load_examples, split_examples

__all__ = [
    "Article",
    "ExampleFile",
    "Question",
    "load_articles",
    "load_examples",
    "prompt_of",
    "read_examples",
    "read_file",
    "split_examples",
]
