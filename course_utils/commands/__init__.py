"""One module for each `ft-course` command. They import torch and its like only when they run."""


class CommandError(Exception):
    """The command cannot go on. The message says why, and what to do."""
