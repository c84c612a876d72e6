"""The setting `text_encoder`, with a synthetic encoder in which the words of a group are synonyms."""

import sys
from itertools import product

import numpy as np
import polars as pl
import pytest
from model2vec import StaticModel
from tokenizers import Tokenizer, models, pre_tokenizers

import coldlink
from coldlink.models.evidence.topics import TextEncoder

GROUPS = ("shoe", "tool", "book", "food")
WORDS = {group: [group + "".join(letters) for letters in product("abcdefgh", repeat=2)] for group in GROUPS}


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    # The 8 topics of a word are itself and the 7 words `shoes` to `shoesssssss`.
    central_words = {group: [group + "s" * count for count in range(1, 8)] for group in GROUPS}
    vocabulary, vectors = ["[UNK]"], [np.zeros(300)]
    for axis, group in enumerate(GROUPS):
        for word in WORDS[group] + central_words[group]:
            vectors.append(
                np.eye(300)[axis] + np.eye(300)[len(GROUPS) + len(vectors)] * (word in WORDS[group])
            )
            vocabulary.append(word)
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(vocabulary)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    directory = tmp_path_factory.mktemp("encoder")
    StaticModel(np.array(vectors, np.float32), tokenizer).save_pretrained(directory)
    return str(directory)


@pytest.fixture(scope="module")
def orders():
    """Each user keeps to one group. An item's name is a single word, and the last of each group is unused."""
    rng = np.random.default_rng(0)
    rows = []
    for day, user in zip(np.sort(rng.integers(300, size=2_000)), rng.integers(200, size=2_000), strict=True):
        item = WORDS[GROUPS[user % 4]][min(day // 5 + rng.integers(3), 62)]
        rows.append((f"u{user}", "bought", item, int(day)))
    return pl.DataFrame(rows, schema=["subject", "relation", "object", "time"], orient="row")


@pytest.fixture(scope="module")
def text_predictor(orders, encoder_directory):
    return coldlink.fit(orders, text_encoder=encoder_directory, queries=2_000)


def rank_launches(predictor, launches):
    answers = predictor.predict(subject=["u0", "u1", "u2", "u3"], among=launches)
    return answers.filter(rank=1)["entity"].to_list()


def copy_predictor(predictor):
    return coldlink.Predictor(predictor.graph, predictor.model)


def test_find_topics_skips_texts_without_a_known_word(encoder_directory):
    encoder = TextEncoder(encoder_directory)

    rows, topics = encoder.find_topics(["", "1234", "toolab", "unknown"])

    assert rows.tolist() == [2] * 8
    assert all(encoder.words[topic].startswith("tool") for topic in topics)


def test_predict_ranks_new_names_by_their_meaning(text_predictor):
    launches = [WORDS[group][-1] for group in GROUPS]
    predictor = copy_predictor(text_predictor)
    predictor.add(concepts={launch: ["new"] for launch in launches})

    (reasons,) = predictor.predict(subject="u1", among=launches[1:2], explain=True)["reasons"]

    assert rank_launches(predictor, launches) == launches
    assert 'the topic "tools' in reasons[0]["words"]


@pytest.mark.parametrize("column", ["title", "description"])
def test_predict_reads_titles_and_text_columns(column, text_predictor):
    predictor = copy_predictor(text_predictor)
    launches = ["p1", "p2", "p3", "p4"]

    for groups in (GROUPS, GROUPS[::-1]):
        texts = [WORDS[group][-1] for group in groups]
        predictor.add(attributes=pl.DataFrame({"entity": launches, column: texts}))

        assert rank_launches(predictor, launches) == (launches if groups is GROUPS else launches[::-1])


def test_explanation_names_a_concept_beside_topics(text_predictor):
    predictor = copy_predictor(text_predictor)
    predictor.add(concepts={"u1": ["outlet"], "p1": ["outlet"]})

    (reasons,) = predictor.predict(subject="u1", among=["p1"], explain=True)["reasons"]

    assert any('the concept "outlet"' in reason["words"] for reason in reasons)


def test_saved_model_keeps_its_encoder_after_an_erasure(text_predictor, tmp_path):
    predictor = copy_predictor(text_predictor)
    predictor.remove(entities=["u5"])
    predictor.save(tmp_path / "shop.coldlink")

    loaded = coldlink.load(tmp_path / "shop.coldlink")

    assert loaded.model.options.encoder.name == text_predictor.model.options.encoder.name
    assert loaded.predict(subject="u1", candidates="all").equals(
        predictor.predict(subject="u1", candidates="all")
    )


def test_fit_names_the_missing_extra(orders, encoder_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "model2vec", None)

    with pytest.raises(
        coldlink.ColdlinkError, match=r"text_encoder needs model2vec: install coldlink\[text\]"
    ):
        coldlink.fit(orders, text_encoder=encoder_directory)


def test_fit_names_an_unreadable_encoder(orders, tmp_path):
    with pytest.raises(coldlink.ColdlinkError, match=r"^The text encoder \S+ could not be loaded: [^\n]+$"):
        coldlink.fit(orders, text_encoder=str(tmp_path))
