"""A run's outputs: the guard against replacing inputs or unimported edits, and the record of what was written."""

import filecmp
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pictolex.core.errors import InputError
from pictolex.core.progress import quietly
from pictolex.formats.dictionaries import read_dictionary
from pictolex.formats.files import PathLike, check_outputs
from pictolex.formats.sheets import may_hold_edits
from pictolex.runs.history import get_timestamp
from pictolex.runs.run import Run


class LiftBaseline(NamedTuple):
    """What the LIFT exports up to number `export_id` held together. A later value replaces an earlier one."""

    export_id: int
    time: str
    items: dict[str, str]


def guard_outputs(outputs: Iterable[PathLike | None], inputs: Sequence[object] = (), run: Run | None = None) -> None:
    """Raise InputError unless every output may be written. `run` is the one that they come from, if any.

    A verb that works for long calls this both before the work and just before it writes.
    """
    outputs = list(outputs)
    check_outputs(outputs, inputs)
    for output in outputs:
        if output is None or not Path(output).is_file():
            continue
        if run and _is_run_input(run, Path(output)):
            raise InputError(f"{output} is an input of the run in {run.directory}. Choose another name for the output.")
        if run and run.query_value("SELECT 1 FROM known_files WHERE digest = ?", hash_file(output)):
            continue
        if run and _resembles_uncopied_seed(run, output):
            raise InputError(f"{output} seems to be the seed of the run in {run.directory}. Choose another name.")
        if may_hold_edits(output):
            raise InputError(
                f"{output} may hold edits that were never imported. Import them with: pictolex decide "
                f"{run.directory if run else 'RUN'} {output}. Or choose another name, or delete the file."
            )


def record_known_files(run: Run, paths: Iterable[PathLike | None]) -> None:
    """Note files whose whole content the run has, since they were written from it or imported into it."""
    if run.is_writable:
        digests = [[hash_file(path)] for path in paths if path is not None and Path(path).is_file()]
        run.database.executemany("INSERT OR IGNORE INTO known_files VALUES (?)", digests)


def read_lift_baseline(run: Run, tags: Sequence[str], last_export_id: int | None = None) -> LiftBaseline:
    """Only exports with the same `tags` count, since other tags give other identifiers."""
    condition, parameters = "languages = ?1 AND id <= coalesce(?2, id)", (" ".join(tags), last_export_id)
    latest = run.execute(f"SELECT id, time FROM lift_exports WHERE {condition} ORDER BY id DESC", parameters).fetchone()
    query = f"SELECT key, value FROM lift_exports JOIN lift_items ON export_id = id WHERE {condition} ORDER BY id"
    export_id, time = latest or (0, "")
    return LiftBaseline(export_id, time, dict(run.execute(query, parameters)))


def record_lift_export(run: Run, tags: Sequence[str], items: Mapping[str, str], path: PathLike) -> int:
    """Return the number of the export. Only the `items` that differ from the baseline are stored."""
    with run.transaction():
        baseline = read_lift_baseline(run, tags).items
        values = " ".join(tags), get_timestamp(), hash_file(path) if Path(path).is_file() else None
        export_id = run.query_value("INSERT INTO lift_exports VALUES (NULL, ?, ?, ?) RETURNING id", *values)
        rows = ((export_id, key, value) for key, value in items.items() if baseline.get(key) != value)
        run.database.executemany("INSERT INTO lift_items VALUES (?, ?, ?)", rows)
    return export_id


def find_lift_export(run: Run, path: Path) -> int | None:
    """Return the number of the export that the file `path` holds, if any."""
    return (
        run.query_value("SELECT max(id) FROM lift_exports WHERE digest = ?", hash_file(path))
        if path.is_file()
        else None
    )


def record_input_paths(run: Run, paths: Iterable[PathLike]) -> None:
    """Each path is stored both absolute and relative, so that the run may be moved alone or with its inputs."""
    names = list(run.get_metadata("inputs") or ())
    for path in paths:
        names.append(str(Path(path).resolve()))
        with suppress(ValueError):  # on Windows, it may be on another drive
            names.append(os.path.relpath(names[-1], run.directory.resolve()))
    run.set_metadata(inputs=list(dict.fromkeys(names)))


def is_within_inputs(run: Run, path: Path) -> bool:
    inputs = (Path(run.directory, name).resolve() for name in run.get_metadata("inputs") or ())
    return any(map(path.resolve().is_relative_to, inputs))


def _is_run_input(run: Run, path: Path) -> bool:
    seed_file = run.has_evidence and run.seed_file  # whose original may have been moved or renamed
    return is_within_inputs(run, path) or bool(seed_file and filecmp.cmp(seed_file, path, shallow=False))


def _resembles_uncopied_seed(run: Run, path: PathLike) -> bool:
    """Without a copy of the seed's file, a run can recognize it only by its pairs."""
    if not run.has_seed or not run.has_evidence or run.seed_file:
        return False
    try:
        with quietly():
            pairs, seed_pairs = set(read_dictionary(path, languages=run.tags).pairs), set(run.read_seed_pairs())
    except InputError:
        return False
    return 2 * len(pairs & seed_pairs) > len(pairs | seed_pairs)  # most of them, since it may have been edited


def hash_file(path: PathLike) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
