"""The `ft-course` command."""

import argparse
import sys
from collections.abc import Sequence

from course_utils import __version__
from course_utils.commands import CommandError, check, doctor, grade, offline, prefetch, start
from course_utils.core.escaping import printable

_COMMANDS = {
    "start": (start, "copy the notebooks and open them in JupyterLab"),
    "check": (check, "report on a file of examples, for a model"),
    "prefetch": (prefetch, "download the chapters' models ahead of time"),
    "doctor": (doctor, "test whether this machine can run the course"),
    "grade": (grade, "RUN the code in learners' notebooks, and check their exercises"),
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="ft-course", description="Fine-Tuning Mechanics: the mistakes that raise no error."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_options(command)
        command.set_defaults(run=module.run)
        if module is not prefetch:
            offline.add_options(command)

    options = parser.parse_args(arguments)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # An old console lacks most characters.
    try:
        if "offline" in options:
            offline.apply(options)
        return options.run(options)
    except CommandError as error:
        print(printable(str(error)), file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
