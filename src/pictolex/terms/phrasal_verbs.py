"""English phrasal verbs as glosses: "go out" for a word that is linked to "out" alone.

The verb varies and translates other words too, so word alignment leaves it unlinked, and no one span is frequent.
"""

from collections import defaultdict

import numpy as np
from scipy import sparse

from pictolex.alignment.word_alignment import AlignmentCounts
from pictolex.core.corpus import Bitext
from pictolex.corpus.language import Language
from pictolex.terms.matcher import sample_lines
from pictolex.terms.phrase_table import Gloss
from pictolex.terms.token_table import TokenTable

PARTICLES = ("out", "up", "down", "away", "off", "back", "over", "forth")
MIN_PARTICLE_PROBABILITY = 0.2  # of a source's links
MAX_SAMPLE_TOKENS = 1_000_000
MIN_VERB_COUNT = 3
MIN_VERB_PROBABILITY = 0.15  # given another source word of the line, for that word to explain the verb
MIN_UNEXPLAINED_FRACTION = 0.75  # of the verbs before the particle. An adverb, as Swahili "nje" (outside), has less
EXPLAINED = -1


def find_phrasal_verbs(bitext: Bitext, links: AlignmentCounts, language: Language) -> list[Gloss]:
    """Return the most frequent phrasal verb of each source word that has one. `language` is the target's."""
    (source, target), probabilities = bitext, links.probabilities()[0]
    particle_ids = target.words.rows(PARTICLES if language.code == "en" else ())
    particle_ids = particle_ids[particle_ids >= 0]
    pairs = probabilities[:, particle_ids].tocoo()
    is_likely = (pairs.data >= MIN_PARTICLE_PROBABILITY) & (source.counts[pairs.row] >= MIN_VERB_COUNT)
    particles = dict(zip(pairs.row[is_likely].tolist(), particle_ids[pairs.col[is_likely]].tolist(), strict=True))
    uses = _find_uses(bitext, language, probabilities, particles) if particles else {}
    glosses = []
    for source_id, lines_by_verb in uses.items():
        use_count = sum(map(len, lines_by_verb.values()))
        fraction = 1 - len(lines_by_verb.pop(EXPLAINED, ())) / use_count
        verb_id, lines = max(lines_by_verb.items(), key=lambda item: len(item[1]), default=(EXPLAINED, []))
        if len(lines) < MIN_VERB_COUNT or fraction < MIN_UNEXPLAINED_FRACTION:
            continue
        if probabilities[source_id, verb_id] < probabilities[source_id, particles[source_id]]:  # else the verb suffices
            text = f"{target.words[verb_id]} {target.words[particles[source_id]]}"
            glosses.append(Gloss(source.words[source_id], int(source.counts[source_id]), text, fraction, lines))
    return glosses


def _find_uses(
    bitext: Bitext, language: Language, probabilities: sparse.csr_array, particles: dict[int, int]
) -> dict[int, dict[int, list[int]]]:
    """Return each source's lines by the verb before its particle, or by `EXPLAINED` if another word explains it."""
    source = TokenTable.load(bitext[0], Language(), sample_lines(np.diff(bitext[0].starts), MAX_SAMPLE_TOKENS))
    target = TokenTable.load(bitext[1], language, source.lines)
    is_match = np.isin(target.lemma_ids[1:], list(particles.values())) & ~target.breaks[1:-1]
    uses: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    strong = (probabilities >= MIN_VERB_PROBABILITY).tocoo()
    explanations = set(zip(strong.row.tolist(), strong.col.tolist(), strict=True))
    for token in np.flatnonzero(is_match & target.tag_features["verb"][:-1]).tolist():
        line, (verb_id, particle_id) = int(target.line_ids[token]), target.lemma_ids[token : token + 2].tolist()
        words = set(source.lemma_ids[source.offsets[line] : source.offsets[line + 1]].tolist())
        for word in words:
            if particles.get(word) == particle_id:
                is_explained = any((other, verb_id) in explanations for other in words - {word})
                uses[word][EXPLAINED if is_explained else verb_id].append(int(source.lines[line]))
    return uses
