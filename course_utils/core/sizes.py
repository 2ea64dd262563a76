"""The two sizes at which a chapter runs."""

import os

SIZES = ("laptop", "gpu")


def choose_size(size: str | None = None) -> str:
    """The argument, else `FT_COURSE_SIZE`, else `gpu` if there is one."""
    size = (size or os.environ.get("FT_COURSE_SIZE", "")).strip().lower()
    if not size:
        import torch  # Slow, and a command that is told the size does not need it.

        return "gpu" if torch.cuda.is_available() else "laptop"
    if size not in SIZES:
        raise ValueError(f"The size is {size!r}. Set `size` or FT_COURSE_SIZE to one of {SIZES}.")
    return size
