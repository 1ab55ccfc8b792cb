import json

import numpy as np
import pytest
from made_up import write, write_pairs
from scipy.stats import binomtest

import pictolex
from pictolex.evaluation.significance import mcnemar

LEXICON = "source\trank\ttarget\nHund\t1\tHound\nHund\t2\tdog\nKatze\t2\tcat\nKatze\t1\trat\nBär\t1\tbeer\nMaus\t\t\n"
GOLD = [("hund", "dog"), ("hund", "hound"), ("Katze", "cat"), ("Bär", "bear"), ("Maus", "mouse"), ("Igel", "hedgehog")]


def test_figures_worked_by_hand():
    result = pictolex.evaluate(write("l", LEXICON), GOLD)
    assert result.coverage == 3 / 5
    assert result.all == {"p@1": 1 / 5, "p@5": 2 / 5, "p@10": 2 / 5, "p@20": 2 / 5, "mrr": 1.5 / 5}
    assert (result.covered["p@1"], result.covered["mrr"]) == (1 / 3, 1.5 / 3)
    assert "Cut off by lists of 2" in str(result)
    assert not pictolex.evaluate("l", GOLD[:3]).cut_off


def test_the_signature_follows_the_gold_but_not_its_order():
    first, shuffled, fewer = (
        pictolex.evaluate(write("l", LEXICON), gold).signature for gold in (GOLD, GOLD[::-1], GOLD[1:])
    )
    assert first == shuffled != fewer


@pytest.mark.parametrize(("b", "c"), [(1, 0), (3, 3), (2, 12), (400, 340)])
def test_mcnemar_against_scipy(b, c):
    this = np.array([True] * b + [False] * c + [True, False])
    other = np.array([False] * b + [True] * c + [True, False])
    assert mcnemar(this, other) == (b, c, pytest.approx(binomtest(b, b + c).pvalue))


def test_the_command(cli):
    write("l", LEXICON), write("other", "Source;Target\nKatze;cat\nBär;bear\n"), write_pairs("gold", GOLD)
    code, output, _ = cli("evaluate l gold --against other --json")
    assert (code, json.loads(output)["against"]) == (0, {"only_this": 1, "only_other": 2, "p": 1})
    assert "p = 1" in cli("evaluate l gold --against l")[1]
    assert "no header" in cli("evaluate gold l")[2]
    write_pairs("gold", [pair[::-1] for pair in GOLD])
    assert "Swap its columns" in cli("evaluate l gold")[2]
