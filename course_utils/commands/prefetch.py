"""Download just the model files that the chapters load. Run it again to resume."""

import argparse
import filecmp
import shutil
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from course_utils.commands import CommandError, needs
from course_utils.core.hub import is_loading_error
from course_utils.core.sizes import choose_size

_SMALL_FILES = (
    *("config.json", "generation_config.json", "tokenizer*.json", "special_tokens_map.json"),
    *("added_tokens.json", "chat_template.jinja", "vocab.*", "merges.txt", "*.model"),
)
_WEIGHTS = ("model*.safetensors", "model.safetensors.index.json")


class _Model(NamedTuple):
    name: str
    commit: str
    sizes: dict[str, int]
    """The bytes of each file that is needed."""

    def home(self, cache: Path) -> Path:
        return cache / f"models--{self.name.replace('/', '--')}"

    def snapshot(self, cache: Path) -> Path:
        return self.home(cache) / "snapshots" / self.commit

    def missing(self, cache: Path) -> dict[str, int]:
        folder = self.snapshot(cache)
        return {
            file: size
            for file, size in self.sizes.items()
            if not (folder / file).is_file() or (folder / file).stat().st_size != size
        }


def add_options(parser: argparse.ArgumentParser) -> None:
    needs.add_options(parser)
    parser.add_argument(
        "--to", type=Path, metavar="DIR", help="also copy them there, for a USB stick or a share"
    )
    parser.add_argument("--dry-run", action="store_true", help="say the size, and stop")


def run(options: argparse.Namespace) -> int:
    from huggingface_hub import constants

    cache, stick = Path(constants.HF_HUB_CACHE), options.to and options.to.expanduser().resolve()
    try:
        size = choose_size(options.size)
        models = [_look_up(*need) for need in needs.needed_models(options.chapters, size).items()]
        for model in models:
            print(f"{_megabytes(sum(model.sizes.values())):>9}  {model.name}")
        total = sum(sum(model.sizes.values()) for model in models)
        print(
            f"{_megabytes(total):>9}  in all at {size} size, of which "
            f"{_megabytes(_bytes_missing(models, cache))} must be downloaded",
            flush=True,
        )
        if options.dry_run:
            return 0
        for folder in filter(None, (cache, stick)):
            _require_room(folder, _bytes_missing(models, folder))
        for model in models:
            _download(model, cache)
            if stick:
                _copy(model, cache, stick)
    except KeyboardInterrupt:
        raise CommandError("Stopped. Run it again to resume: whole files are kept.") from None
    except Exception as error:
        if not is_loading_error(error):
            raise
        reason = " ".join(str(error).split())[:400]
        raise CommandError(
            f"Cannot fetch the models: {reason}\nCheck your connection to huggingface.co, and "
            "that the folder can be written to. Run it again to resume: whole files are kept."
        ) from None
    how = f'--models "{stick}"' if stick else "--offline"
    print(f"Done. With no network, run: ft-course start {how}")
    return 0


def _look_up(name: str, weights: bool) -> _Model:
    from huggingface_hub import RepoFile, list_repo_tree, model_info

    commit, patterns = str(model_info(name).sha), _SMALL_FILES + _WEIGHTS * weights
    sizes = {
        file.path: file.size
        for file in list_repo_tree(name, revision=commit)
        if isinstance(file, RepoFile) and any(fnmatchcase(file.path, p) for p in patterns)
    }
    return _Model(name, commit, sizes)


def _download(model: _Model, cache: Path) -> None:
    from huggingface_hub import hf_hub_download

    for file in model.missing(cache):
        is_damaged = (model.snapshot(cache) / file).exists()
        hf_hub_download(
            model.name, file, revision=model.commit, cache_dir=cache, force_download=is_damaged
        )
    _name_as_main(model, cache)


def _copy(model: _Model, cache: Path, stick: Path) -> None:
    """In the layout of the Hub's cache, as it is where a disk has no symbolic links."""
    model.snapshot(stick).mkdir(parents=True, exist_ok=True)
    for file in model.sizes:
        source, target = model.snapshot(cache) / file, model.snapshot(stick) / file
        # A stick that was pulled out early can hold a file of the right size and the wrong bytes.
        if not (target.exists() and filecmp.cmp(source, target, shallow=False)):
            partial = target.with_name(f"{file}.partial")
            shutil.copyfile(source, partial)
            partial.replace(target)
    _name_as_main(model, stick)
    print(f"copied  {model.name}", flush=True)


def _name_as_main(model: _Model, cache: Path) -> None:
    """Done last, since the libraries find a model offline by this file."""
    (model.home(cache) / "refs").mkdir(exist_ok=True)
    (model.home(cache) / "refs" / "main").write_text(model.commit, encoding="ascii")


def _require_room(folder: Path, needed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < needed:
        raise CommandError(
            f"{folder} has {_megabytes(free)} free, and needs {_megabytes(needed)}. Make room, or "
            "name fewer chapters."
        )


def _bytes_missing(models: list[_Model], cache: Path) -> int:
    return sum(sum(model.missing(cache).values()) for model in models)


def _megabytes(count: int) -> str:
    return f"{count / 1e6:,.0f} MB"
