import re
from datetime import date


def test_explain_cites_only_fact_of_newcomer_for_its_partner(predictor, tables):
    partner = tables.facts["object"][-1]
    fact = ("Zia Newman", "Make a visit", partner, date(2024, 3, 1))

    answers = predictor.predict(
        subject="Zia Newman", relation="Consult", time="2024-03-02", facts=[fact], explain=True
    )

    top_answer = answers.row(0, named=True)
    explanation = top_answer["reasons"][0]
    assert top_answer["entity"] == partner
    assert explanation["words"] == f"Zia Newman dealt with {partner} (1 day earlier)"
    assert [tuple(cited.values()) for cited in explanation["facts"]] == [fact]


def test_explain_cites_stored_facts_of_answer_before_cutoff(predictor, tables, hub):
    answers = predictor.predict(subject=hub, time="2024-03-02", past_only=True, explain=True, top=40)

    explanations = answers.select("entity", "reasons").explode("reasons").unnest("reasons")
    cited = explanations.explode("facts").drop_nulls("facts").unnest("facts")
    assert cited["kind"].n_unique() > 3
    assert cited.join(tables.facts, on=tables.facts.columns, how="anti").is_empty()
    # An attribute is supported by facts with other entities that have it.
    involves_answer = (cited["subject"] == cited["entity"]) | (cited["object"] == cited["entity"])
    assert (involves_answer | (cited["kind"] == "traits")).all()
    assert cited["time"].max() < date(2024, 3, 2)


def test_explain_gives_each_answer_the_reasons_that_it_has_alone(predictor, hub):
    query = {"subject": hub, "relation": "Consult", "explain": True}
    answers = predictor.predict(**query, top=73).gather_every(9)  # The last is beyond the shortlist.

    for entity, reasons in answers.select("entity", "reasons").rows():
        assert predictor.predict(**query, among=entity)["reasons"].to_list() == [reasons]


def test_explain_cites_each_fact_once_for_an_answer(predictor, hub):
    answers = predictor.predict(subject=hub, relation="Consult", explain=True, top=30)

    cited = answers.select("entity", "reasons").explode("reasons").unnest("reasons").explode("facts")
    cited = cited.drop_nulls("facts").select("entity", "facts")

    assert cited["entity"].value_counts()["count"].max() > 3
    assert not cited.is_duplicated().any()


def test_explain_cites_only_facts_of_entities_with_the_named_attribute(predictor, tables):
    subjects = tables.facts["subject"].unique().sort().gather_every(12).to_list()
    answers = predictor.predict(subject=subjects, relation="Consult", explain=True, top=5)
    reasons = [reason for row in answers["reasons"].to_list() for reason in row if reason["kind"] == "traits"]

    assert any(reason["facts"] for reason in reasons)
    for reason in reasons:
        attribute_type, attribute = re.search(r'the (word|concept) "(.+?)"', reason["words"]).groups()
        carriers = set(tables.concepts.filter(concept=attribute)["entity"])
        for fact in reason["facts"]:
            ends = fact["subject"], fact["object"]
            assert any(
                attribute in end.lower() if attribute_type == "word" else end in carriers for end in ends
            )


def test_explain_cites_voters_who_share_a_partner(log_predictor, log):
    facts = log.decode_facts(log_predictor.graph.facts.get_visible())
    subjects = facts["subject"].unique(maintain_order=True)[-15:].to_list()

    answers = log_predictor.predict(subject=subjects, explain=True)

    reasons = answers.select("subject", "entity", "reasons").explode("reasons").unnest("reasons")
    reasons = reasons.filter(reasons["kind"].is_in(["co_occurrence", "sequences"]))
    objects = {subject: set(rows["object"]) for (subject,), rows in facts.group_by("subject")}
    assert len(reasons) > 5
    for subject, entity, cited_facts in reasons.select("subject", "entity", "facts").rows():
        for fact in cited_facts:
            assert fact["object"] == entity
            assert entity in objects[fact["subject"]]
            assert objects[fact["subject"]] & objects[subject]
