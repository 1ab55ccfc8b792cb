import pytest

from pictolex.core.tags import get_display_name, get_language_code, match_tags, parse_language_label, parse_tag


@pytest.mark.parametrize(
    ("written", "tag", "code", "name"),
    [
        ("pt-BR", "pt-BR", "pt", "Portuguese (Brazil)"),
        ("por", "por", "pt", "Portuguese"),
        ("Portuguese", "pt", "pt", "Portuguese"),
        ("Español (México)", "es-MX", "es", "Spanish (Mexico)"),
        ("sr_RS@latin", "sr-Latn-RS", "sr", "Serbian (Latin, Serbia)"),
        ("de_DE.UTF-8", "de-DE", "de", "German (Germany)"),
        ("Akawaio", "ake", "ake", "Akawaio"),
        ("Indonesia", "id", "id", "Indonesian"),
        ("Balinga", "Balinga", "balinga", "Balinga"),
        ("swh", "swh", "sw", "Swahili"),
        ("tgl", "tgl", "tl", "Tagalog"),
        ("qaa-x-foo-orth", "qaa-x-foo-orth", "qaa-x-foo", "qaa-x-foo-orth"),
        ("Our language", "Our language", "our language", "Our language"),
    ],
)
def test_a_tag_is_kept_and_understood(written, tag, code, name):
    assert (parse_tag(written), get_language_code(written), get_display_name(written)) == (tag, code, name)


@pytest.mark.parametrize(
    ("wanted", "held", "fitting"),
    [
        ("por", "en pt-BR pt-PT", "pt-BR pt-PT"),
        ("pt", "pt-BR pt", "pt"),
        ("pt-PT", "pt-BR PT_pt pt", "PT_pt"),
        ("pt-PT", "pt-BR pt", "pt"),
        ("pt-PT", "pt-BR", ""),
        ("zh-Hant", "zh-CN zh-TW", "zh-TW"),
        ("sr-Latn", "sr-Cyrl", ""),
        ("ntu", "ntu-fonipa ntu-x-old", "ntu-x-old"),
        ("qaa-x-a", "qaa-x-b", ""),
        ("qaa", "qaa-x-b en", "qaa-x-b"),
        ("no", "nn nb-NO", "nb-NO"),
    ],
)
def test_matching(wanted, held, fitting):
    assert match_tags(wanted, held.split()) == fitting.split()


def test_everyday_words_are_not_labels_of_languages():
    words = "even evening male iron bench are the and key in no-one e-mail dog Hund"
    assert [word for word in words.split() if parse_language_label(word)] == []
    assert [parse_language_label(label) for label in ("Wolof", "Deutsch", "日本語", "anglais", "gl")] == [
        "wo",
        "de",
        "ja",
        "en",
        "gl",
    ]
