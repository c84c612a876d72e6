import json
from concurrent.futures import ThreadPoolExecutor

import coldlink
from coldlink.api import summaries


def to_json_rows(table):
    return json.loads(table.write_json())


def test_predict_returns_same_rows_as_python(client, predictor, hub):
    fact = ["Ada", "Consult", hub, "2024-04-20"]
    bodies = [
        {"subject": hub},
        {"object": [hub, "Ada"], "relation": ["Praise", "Consult"]},
        {"object": hub, "relation": "Praise", "time": "2024-03-01", "past_only": True, "new": "pair"},
        {"subject": "Ada", "facts": [fact], "concepts": {"Ada": ["Media"]}, "explain": True, "within": "9d"},
        {"subject": hub, "having": "Media", "top": 2},
        {"queries": [[hub, "Consult", None, None], ["?", None, hub, "2024-02-02"]], "top": 3},
        {
            "queries": [{"subject": hub}, {"object": "Ada"}],
            "concepts": [{"entity": "Ada", "concept": "Media"}],
        },
        {"queries": [], "facts": [], "concepts": {}},
    ]

    for body in bodies:
        assert client.post("/predict", json=body).json() == to_json_rows(predictor.predict(**body))


def test_predict_isolates_concurrent_requests(client, predictor, hub):
    bodies = [
        {"subject": f"N{day}", "facts": [[f"N{day}", "Praise", hub, f"2024-04-{day:02}"]]}
        for day in range(1, 31)
    ]

    with ThreadPoolExecutor(8) as executor:
        results = list(executor.map(lambda body: client.post("/predict", json=body).json(), bodies))

    assert results == [to_json_rows(predictor.predict(**body)) for body in bodies]


def test_predict_csv_escapes_formulas_and_injects_no_header(client, hub):
    response = client.post("/predict?format=csv", json={"subject": f"={hub}é\r\nX: y"})

    assert f"'={hub}" in response.text
    assert "x" not in response.headers


def test_predict_returns_warnings_in_header(client, hub):
    response = client.post("/predict", json={"subject": hub + "é"})

    assert hub in json.loads(response.headers["coldlink-notes"])[0]


def test_score_returns_same_rows_as_python(client, predictor, hub):
    pairs = [["Ada", "Consult", hub, "2024-04-20"]]

    assert client.post("/score", json={"pairs": pairs}).json() == to_json_rows(predictor.score(pairs))


def test_newcomers_pages_by_concept_with_total_count(client, predictor):
    filters = {"since": "2024-01-01", "until": "2024-02-01", "having": ["Country", "Judiciary"]}
    expected = predictor.newcomers(top=1, **filters)
    total_count = expected["newcomer"].n_unique()

    pages = [
        client.get("/newcomers", params=filters | {"top": 1, "limit": limit, "offset": offset})
        for offset, limit in ((0, 3), (3, total_count))
    ]

    assert pages[0].json() + pages[1].json() == to_json_rows(expected)
    assert {page.headers["coldlink-total-count"] for page in pages} == {str(total_count)}


def test_anomalies_returns_a_page_of_the_rows_of_python(client, predictor):
    filters = {"having": ["Country", "Judiciary"], "min_facts": 2}
    expected = predictor.anomalies(limit=None, **filters)

    response = client.get("/anomalies", params=filters | {"limit": 3, "offset": 2})

    assert [row["rank"] for row in response.json()] == [3, 4, 5]
    assert response.json() == to_json_rows(expected[2:5])
    assert response.headers["coldlink-total-count"] == str(len(expected))


def test_newcomers_returns_same_rows_as_python(client, predictor):
    assert client.get("/newcomers?top=2&limit=5").json() == to_json_rows(predictor.newcomers(top=2, limit=5))


def test_info_returns_predictor_summary(client, predictor):
    expected = summaries.summarize_predictor(predictor) | {
        "start": "2024-01-01",
        "now": predictor.now.isoformat(),
    }

    assert client.get("/info").json() == expected


def test_evidence_returns_summary_of_single_query_only(client, predictor, hub):
    expected = summaries.summarize_evidence(predictor, subject=hub)

    assert client.post("/evidence", json={"subject": hub}).json() == expected
    assert client.post("/evidence", json={"queries": [{"subject": hub}]}).json()["field"] == "queries"


def test_entities_ignores_case(client, hub):
    rows = client.get("/entities", params={"search": hub.upper(), "limit": 1}).json()

    assert [row["entity"] for row in rows] == [hub]


def test_search_matches_words_in_any_order_then_similar_spellings():
    facts = [("Police (Kenya)", "met", "Kenya", 1), ("Police (Peru)", "met", "Police (Kenya)", 2)]
    predictor = coldlink.api.open_source(coldlink.read(facts))

    assert predictor.search("police").rows() == [("Police (Kenya)", 2), ("Police (Peru)", 1)]
    assert predictor.search("Kenya")["entity"].to_list() == ["Kenya", "Police (Kenya)"]
    assert predictor.search("(peru POL")["entity"].to_list() == ["Police (Peru)"]
    assert predictor.search("Kneya")["entity"].to_list() == ["Kenya"]
    assert predictor.search(r".*[\\").is_empty()
    assert predictor.facts_of("Police (Kenya)").rows() == facts[::-1]


def test_entity_returns_concepts_and_latest_facts(client, predictor, hub):
    summary = client.get("/entity", params={"name": hub, "limit": 4}).json()

    assert summary["facts"] == predictor.search(hub)["facts"][0]
    assert "Country" in summary["concepts"]
    assert summary["latest_facts"] == to_json_rows(predictor.facts_of(hub, 4))


def test_entity_returns_404_for_unknown_name(client):
    assert client.get("/entity?name=nobody").status_code == 404


def test_openapi_lists_read_only_routes_with_stable_operation_ids(client):
    paths = client.get("/openapi.json").json()["paths"]

    operation_ids = {
        (method, path): operation["operationId"]
        for path, operations in paths.items()
        for method, operation in operations.items()
    }

    names_by_method = {
        "get": ["health", "info", "time", "entities", "entity", "newcomers", "anomalies"],
        "post": ["predict", "score", "evidence", "titles"],
    }
    assert operation_ids == {
        (method, f"/{name}"): f"{name}_{name}_{method}"
        for method, names in names_by_method.items()
        for name in names
    }


def test_routes_accept_several_relations(client, predictor, hub):
    relations = ["Consult", "Praise"]
    answers = client.post("/predict", json={"subject": hub, "relation": relations}).json()
    newcomers = client.get("/newcomers", params={"relation": "Consult or Praise", "limit": 2}).json()

    assert answers == to_json_rows(predictor.predict(subject=hub, relation=relations))
    assert newcomers == to_json_rows(predictor.newcomers(relation=relations, limit=2))
    assert {row["relation"] for row in answers + newcomers} == {"Consult or Praise"}


def test_predict_passes_candidates(client, hub):
    body = {"subject": hub, "concepts": {"Unseen Actor": "Band"}, "candidates": "unseen", "having": "Band"}

    assert [row["entity"] for row in client.post("/predict", json=body).json()] == ["Unseen Actor"]
