"""Report on a file of examples, for a model, with no weights loaded."""

import argparse
import json
import sys
import warnings

from course_utils.commands import CommandError
from course_utils.core.arguments import require_count
from course_utils.core.escaping import printable


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="JSONL, JSON, CSV, TSV, Parquet, Excel or text"
    )
    parser.add_argument("--model", required=True, metavar="NAME", help="on the Hub, or a folder")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--max-length", type=int, metavar="N", help="default: one is recommended")
    parser.add_argument(
        "--batch-size", type=int, default=16, metavar="N", help="examples an update (default: 16)"
    )
    parser.add_argument("--epochs", type=float, default=3, metavar="N", help="default: 3")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="YOURS=OURS",
        help="name a column, as in Title=question; repeat it for others",
    )
    parser.add_argument("--encoding", metavar="NAME", help="default: detected")
    parser.add_argument("--sheet", metavar="NAME", help="of a workbook")


def run(options: argparse.Namespace) -> int:
    """0 if the examples can be trained on, and 1 if some cannot."""
    import datasets

    from course_utils.audit.examples import check_examples
    from course_utils.examples import read_file
    from course_utils.lab.models import load_limit, load_tokenizer

    datasets.disable_progress_bars()
    try:
        require_count("--batch-size", options.batch_size)
        if not all("=" in pair for pair in options.column):
            raise ValueError("Write each --column as YOURS=OURS, as in Title=question.")
        columns = dict(pair.rsplit("=", 1) for pair in options.column) or None
        with warnings.catch_warnings(record=True) as notices:
            file = read_file(
                options.file, columns=columns, encoding=options.encoding, sheet=options.sheet
            )
        for notice in notices:
            print(printable(str(notice.message)), file=sys.stderr)
        report = check_examples(
            file,
            load_tokenizer(options.model),
            limit=load_limit(options.model),
            max_length=options.max_length,
            batch_size=options.batch_size,
            epochs=options.epochs,
        )
    except (OSError, TypeError, ValueError) as error:
        if options.json:
            print(json.dumps({"error": str(error)}))
        raise CommandError(error) from None
    print(report.to_json() if options.json else report)
    return int(report.has_errors)
