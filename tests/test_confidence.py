"""Accuracy and calibration of `auto` on the demo's real drawings, vectors and text.

The shipped weights were fitted on these drawings among others, so this guards against losses and proves no gain.
"""

import io
import json
import zipfile

import numpy as np
import pytest

import pictolex
from pictolex.formats.demo_files import DATA, lay_out_drawings, lay_out_text
from scripts.fitting.figures import calibration_error
from scripts.fitting.reruns import cut_pictures
from scripts.fitting.tasks import Gold

pytestmark = pytest.mark.real_data
# The number of runs on so many words, such a share of which have an answer, against so many targets.
FEW_ANSWERS = {(120, 0, 120): 1, (120, 0.2, 120): 1, (40, 0.1, 200): 2, (5, 0, 5): 20, (1, 0, 1): 30}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's folder, its options and its gold."""
    folder = tmp_path_factory.mktemp("demo")
    with zipfile.ZipFile(io.BytesIO((DATA / "demo.zip").read_bytes())) as archive:
        names = json.loads(archive.read("names.json"))
        inputs = lay_out_drawings(archive, folder, {code: names[code] for code in ("de", "en")})
    options = {
        name: folder / at if isinstance(at, str) else [folder / side for side in at] for name, at in inputs.items()
    }
    return folder, options | {"encoder": "facebook/dinov2-small"}, Gold.of(zip(names["de"], names["en"], strict=True))


@pytest.fixture(autouse=True)
def one_cache(own_folders, demo, monkeypatch):
    """So that each drawing is encoded once."""
    monkeypatch.setenv("PICTOLEX_CACHE", str(demo[0] / "cache"))


def first_answers(options, gold):
    firsts = [(word, found[0]) for word, found in pictolex.induce(**options).items() if found]
    return np.array([(best.confidence, gold.is_right(word, best.target)) for word, best in firsts]).reshape(-1, 2).T


def on_drawings(demo, shape, runs, folder, rng, **changes):
    cuts = (cut_pictures(*demo[1:], shape, folder / str(run), rng, **changes) for run in range(runs))
    return np.hstack([first_answers(*cut) for cut in cuts])


@pytest.mark.parametrize(
    ("without", "least"), [((), 0.95), (("vectors", "seed"), 0.9), (("images", "encoder"), 0.7)], ids=str
)
def test_accuracy_and_calibration(without, least, demo):
    confidences, right = first_answers({name: at for name, at in demo[1].items() if name not in without}, demo[2])
    assert right.sum() / 250 > least and calibration_error(confidences, right) < 0.1
    assert right[confidences >= 0.9].mean() > 0.93


@pytest.mark.parametrize(("shape", "runs"), FEW_ANSWERS.items(), ids=str)
def test_few_answers_are_not_promised_as_many(shape, runs, demo, tmp_path, rng):
    confidences, right = on_drawings(demo, shape, runs, tmp_path, rng, renames=True)
    assert abs(confidences.mean() - right.mean()) < 0.1 and ((confidences >= 0.9) & (right == 0)).mean() < 0.04


def test_matching_short_lists_are_still_confident(demo, tmp_path, rng):
    confidences, right = on_drawings(demo, (5, 1, 5), 10, tmp_path, rng, renames=True)
    assert confidences.mean() > 0.75 and right.mean() > 0.9


def test_dirty_pictures(demo, tmp_path, rng):
    confidences, right = on_drawings(demo, (200, 1, 200), 1, tmp_path, rng, renames=True, dirty_share=0.3)
    assert right.mean() > 0.5 and abs(confidences.mean() - right.mean()) < 0.1


def test_vectors_that_did_not_align_promise_little(demo):
    options = {name: demo[1][name] for name in ("vectors", "words", "candidates")}
    confidences, right = first_answers(options | {"mapping": "none"}, demo[2])
    assert confidences.sum() - right.sum() < 0.1 * 250


def test_unrelated_text_promises_little(tmp_path):
    """The first half of the Gospels in one language, against the second half backwards and in other letters."""
    lines = [line.split("\t") for line in lay_out_text(tmp_path).read_text(encoding="utf-8").splitlines()[1:]]
    cipher = str.maketrans("abcdefghijklmnopqrstuvwxyz", "აბგდევზთიკლმნოპჟრსტუფქღყშჩ")
    sides = [line[-2] for line in lines[:1500]], [line[-1].lower().translate(cipher)[::-1] for line in lines[-1500:]]
    lexicon = pictolex.induce(text=sides, training={"dim": 50, "epochs": 3}, threads=1)  # threads train in any order
    confidences = np.array([found[0].confidence for found in lexicon.values() if found])
    assert not lexicon.sound and confidences.sum() < 0.1 * len(lexicon) and not (confidences >= 0.9).any()
