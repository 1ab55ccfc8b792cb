"""A pretrained model's files, from a directory or from Hugging Face, and lazy access to its weights."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from pictolex.core.arrays import Floats, Indices, spans
from pictolex.core.errors import InputError
from pictolex.core.progress import log, track
from pictolex.encoders.digests import fingerprint

WEIGHTS = "model.safetensors"
# Seconds. People set the hub's timeouts to a huge number to mean "never", and its HTTP client overflows past 24 days.
MAX_TIMEOUT_SECONDS = 24 * 3600
MIN_ANNOUNCED_BYTES = 1_000_000  # smaller files come without a word

ROWS_PER_MAPPING = 512  # the system maps up to a few hundred kB around each row that is read


class Pin(NamedTuple):
    revision: str
    fingerprint: str  # of its weights
    weights_bytes: int  # rounded, to announce a download with no request


# The models that `auto` is fitted for. A change to one of them on the hub never reaches users.
PINS = {
    "google/siglip2-base-patch16-224": Pin(
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", "612923381c76ec5a", 1_500_000_000
    ),
    "facebook/dinov2-small": Pin("ed25f3a31f01632728cabb09d1542f84ab7b0056", "ae1e99fcefd534ed", 88_000_000),
    "sentence-transformers/LaBSE": Pin("836121a0533e5664b21c7aacc5d22951f2b8b25b", "77d8e1f2dbab6eb5", 1_900_000_000),
}


def model_file(model: str, name: str, fallback_option: str = "`encoder=FOLDER`") -> Path:
    """The path of one of a model's files. The network is used only if the file was never downloaded.

    `fallback_option` is the option to suggest if the download fails.
    """
    if Path(model).is_dir():
        if not Path(model, name).is_file():
            raise InputError(f"{model} has no {name}. Give a folder with a model as Hugging Face stores it.")
        return Path(model, name)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = PINS[model].revision if model in PINS else None
    with _handle_download_errors(model, fallback_option):
        if isinstance(cached := try_to_load_from_cache(model, name, revision=revision), str):
            return Path(cached)
        size = _announce_download(model, name, [hf_hub_download(model, name, revision=revision, dry_run=True)])
        return Path(hf_hub_download(model, name, revision=revision, tqdm_class=_create_progress_class(size)))


def get_download_bytes(model: str) -> int:
    """Return the size of a pinned model's weights if they are yet to be downloaded, and else 0."""
    from huggingface_hub import try_to_load_from_cache

    if model not in PINS or Path(model).is_dir():
        return 0
    is_cached = isinstance(try_to_load_from_cache(model, WEIGHTS, revision=PINS[model].revision), str)
    return 0 if is_cached else PINS[model].weights_bytes


def get_model_directory(model: str, patterns: Sequence[str], fallback_option: str) -> Path:
    """A folder with all of a model's files that match `patterns`. The hub is asked for changes if it can be reached."""
    if Path(model).is_dir():
        return Path(model)

    from huggingface_hub import snapshot_download

    with _handle_download_errors(model, fallback_option):
        with suppress(OSError):  # with no network there is nothing to announce, and earlier downloads are used
            _announce_download(
                model, "the files", snapshot_download(model, allow_patterns=list(patterns), dry_run=True)
            )
        return Path(snapshot_download(model, allow_patterns=list(patterns)))


def _announce_download(model: str, description: str, files: Sequence[Any]) -> int:
    """Return the number of bytes to download."""
    size = sum(file.file_size or 0 for file in files if file.will_download)
    if size >= MIN_ANNOUNCED_BYTES:
        amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
        message = "Downloading %s from Hugging Face, once: %s of %s."
        log.warning(message, amount, description, model, extra={"is_download": True})
    return size


def _create_progress_class(size: int) -> Any:
    """Return a class for the hub's progress bars that passes a download of `size` bytes to `track`, in megabytes."""
    from tqdm import tqdm

    megabytes, tracked_count = track(range(size // 10**6), "Downloading (MB)", size // 10**6), 0

    class DownloadProgress(tqdm):  # type: ignore[misc]
        """The hub may use two bars for one file, of which the more advanced one counts."""

        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), disable=True)

        def update(self, n: int = 1) -> None:
            nonlocal tracked_count
            self.n += n
            tracked_count += len(list(islice(megabytes, max(0, self.n // 10**6 - tracked_count))))

    return DownloadProgress


@contextmanager
def _handle_download_errors(model: str, fallback_option: str) -> Iterator[None]:
    from huggingface_hub import constants

    for name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, name, min(getattr(constants, name), MAX_TIMEOUT_SECONDS))
    try:
        yield
    except Exception as error:  # the kinds depend on the HTTP library that the hub's client uses
        raise InputError(
            f"The model {model} is not on this machine and could not be downloaded ({type(error).__name__}). Check the "
            "name, the network and the free disk space. "
            f"Or copy its files from https://huggingface.co/{model}, and pass {fallback_option}."
        ) from error


def model_settings(model: str, name: str, fallback_option: str = "`encoder=FOLDER`") -> Any:
    """What one of a model's JSON files holds."""
    content = model_file(model, name, fallback_option).read_bytes()
    try:
        settings = json.loads(content)
        return list(settings) if name == "modules.json" else dict(settings)
    except (ValueError, TypeError) as error:
        raise InputError(f"{model}: {name} is damaged ({error}). Download the model again.") from error


def weights_file(model: str, fallback_option: str = "`encoder=FOLDER`") -> Path:
    return model_file(model, WEIGHTS, fallback_option)


def weights_fingerprint(model: str, fallback_option: str = "`encoder=FOLDER`") -> str:
    """A pinned model's is known, so features that are cached need no weights."""
    if model in PINS and not Path(model).is_dir():
        return PINS[model].fingerprint
    return fingerprint(weights_file(model, fallback_option))


def pinned_model(identity: str) -> str | None:
    """The name of the pinned model that made features of this identity, if one did."""
    return next((model for model, pin in PINS.items() if f":{pin.fingerprint}:" in identity), None)


@dataclass(frozen=True)
class Weights:
    """The tensors whose names begin with `prefix`. The file is mapped only while it is read, so it takes no memory."""

    path: Path
    prefix: str = ""

    def get_submodule(self, name: str) -> Weights:
        """The tensors of the module called `name`. If there is no such module, these same ones."""
        with self._open_mapping() as file:
            names = file.keys()
        prefix = f"{self.prefix}{name}."
        return replace(self, prefix=prefix) if any(name.startswith(prefix) for name in names) else self

    def __getitem__(self, name: str) -> Floats:
        with self._open_mapping() as file:
            return np.asarray(file.get_tensor(self.prefix + name), np.float32)

    def rows(self, name: str, rows: Indices) -> Floats:
        """`self[name][rows]`, for a table of token vectors, which is too large to read whole."""
        distinct, inverse = np.unique(rows, return_inverse=True)
        vectors = []
        for part in spans(len(distinct), ROWS_PER_MAPPING):
            with self._open_mapping() as file:
                table = file.get_slice(self.prefix + name)
                vectors += [table[row : row + 1] for row in distinct[part].tolist()]
        return np.concatenate(vectors, dtype=np.float32)[inverse.reshape(rows.shape)]

    @contextmanager
    def _open_mapping(self) -> Iterator[Any]:
        try:
            with safe_open(self.path, "numpy") as file:
                yield file
        except (SafetensorError, TypeError) as error:  # NumPy has no bfloat16
            raise InputError(f"The weights in {self.path} cannot be read ({error}). Download them again.") from error
