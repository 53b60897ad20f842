import pytest

from tapecheck.run.bisect import conclusions, search

RELEASES = [f"1.{minor}" for minor in range(16)]
STATES = {"x": "fails", ".": "passes", "?": "cannot tell"}


@pytest.mark.parametrize(
    ("history", "seen", "words"),
    [
        ("xxxxxxxxxxx.....", 0, ["already in tf 1.0", "fixed in tf 1.11:"]),
        ("...xxxxxxxxxxxxx", 15, ["began in tf 1.3:", "still in tf 1.15"]),
        (".....xxx........", 6, ["began in tf 1.5:", "fixed in tf 1.8:"]),
        ("??xxxxxx??......", 3, ["already in tf 1.2", "fixed in tf 1.8 or 1.9 or 1.10:"]),
        ("xxxxxxxxxxxxxxx?", 4, ["already in tf 1.0", "still in tf 1.14"]),
    ],
)
def test_the_search_names_each_end_without_trying_every_release(history, seen, words):
    truth = {release: STATES[mark] for release, mark in zip(RELEASES, history, strict=True)}
    states = search(RELEASES, {RELEASES[seen]: "fails"}, truth.get)
    assert len(states) <= 10
    for sentence, expected in zip(conclusions("tf", RELEASES, states), words, strict=True):
        assert expected in sentence
