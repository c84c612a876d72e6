import json

import pytest

JSON_HEADERS = {"content-type": "application/json"}


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "subject"),
        ({"subject": "a", "object": "b"}, "subject"),
        ({"subject": [["a"]]}, "subject"),
        ({"subject": ["a"] * 10_000, "top": 11}, "top"),
        ({"object": "a" * 10_001}, "object"),
        ({"subject": "a", "relation": "Consul"}, "relation"),
        ({"subject": "a", "time": "soon"}, "time"),
        ({"subject": "a", "top": 0}, "top"),
        ({"subject": "a", "top": True}, "top"),
        ({"subject": "a", "within": "ages"}, "within"),
        ({"subject": "a", "having": "Nothing"}, "having"),
        ({"subject": "a", "among": [""]}, "among"),
        ({"subject": "a", "new": "yes"}, "new"),
        ({"subject": "a", "facts": [["a", "b"]]}, "facts"),
        ({"subject": "a", "facts": [["a", "Praise", "b", "never"]]}, "facts"),
        ({"subject": "a", "cluster": None}, "cluster"),
        ({"subject": "\ud800"}, "subject"),
        ({"subject": "a", "concepts": {"\ud800": "b"}}, "concepts"),
        ({"subject": "a", "\ud800": 1}, "body"),
        ({"queries": [["a", "Consul", None, None]]}, "queries"),
        ({"queries": [{"subject": "a"}] * 10_001}, "queries"),
        ({"queries": [{"subject": "a"}] * 101, "explain": True}, "top"),
        ([], "body"),
        ({"subject": "a", "name": "a"}, "name"),
        ({"subject": "a", "facts": [["a", "b", "c", 1]] * 100_001}, "facts"),
        ({"subject": "a", "concepts": [["a", "b"]] * 100_001}, "concepts"),
        ({"subject": "a", "concepts": {"a": ["b"] * 60_000, "c": ["d"] * 60_000}}, "concepts"),
        ({"subject": "a", "concepts": {"a" * 10_001: "b"}}, "concepts"),
        ({"subject": "a", "among": [1] * 100_001}, "among"),
        ({"subject": "a", "having": [None] * 30}, "having"),
        ({"subject": "a", "time": 10**400}, "time"),
        ({"subject": "a", "time": float("nan")}, "time"),
        ({"queries": [{"subject": "a" * 9_000}] * 100, "top": 100}, "top"),
        ({"queries": [{"subject": "a"}] * 1_000, "facts": [["a", "Praise", "b" * 9_000, 1]]}, "top"),
    ],
)
def test_predict_error_names_invalid_field(client, body, field):
    response = client.post("/predict", content=json.dumps(body), headers=JSON_HEADERS)

    assert (response.status_code, response.json()["field"]) == (422, field)
    assert response.json()["detail"].startswith(f"{field}: ")


def test_predict_error_names_malformed_row(client):
    response = client.post("/predict", json={"subject": "a", "facts": [["a", "b", "c", 1], "a"]})

    assert response.json()["detail"].startswith("facts: Row 1 is invalid. Expected a list of [subject, ")


@pytest.mark.parametrize(
    ("field", "rows", "row_index"),
    [
        ("facts", [["a"]], 0),
        ("facts", [["a", "b", "c", 1, 2]], 0),
        ("facts", [["a", "b", "c", 1]] * 500 + [{"actor": "a"}], 500),
        ("queries", [{"subject": "a"}, []], 1),
        ("concepts", [["a", "b"], ["a"]], 1),
    ],
)
def test_predict_error_describes_format_for_row_of_wrong_shape(client, field, rows, row_index):
    response = client.post("/predict", json={field: rows})

    assert response.json()["detail"].startswith(f"{field}: Row {row_index} is invalid. Expected ")


@pytest.mark.parametrize("field", ["facts", "concepts", "queries"])
def test_predict_rejects_file_path_as_table(client, tmp_path, field):
    path = tmp_path / "table.csv"
    path.write_text("subject,relation,object,time,entity,concept\nsecret,Consult,b,2024-01-01,a,b\n")

    for value in (str(path), [str(path)], [[str(path)]], {"path": [[str(path)]]}):
        response = client.post("/predict", json={"subject": "a", field: value})
        assert (response.status_code, response.json()["field"]) == (422, field)


def test_predict_rejects_malformed_json(client):
    assert client.post("/predict", content="{", headers=JSON_HEADERS).json()["field"] == "body"
    assert client.post("/predict", content="[" * 100_000, headers=JSON_HEADERS).status_code == 422


def test_unknown_route_error_has_no_field(client):
    response = client.get("/missing")

    assert response.status_code == 404
    assert response.json() == {"detail": "Not Found. /openapi.json lists the routes.", "field": None}


def test_unknown_name_has_structured_suggestions_in_error_and_warning(client, hub):
    misspelled = f"{hub}x"

    error = client.post("/predict", json={"object": misspelled, "strict": True}).json()
    response = client.post("/predict", json={"object": misspelled})

    assert (error["field"], error["value"]) == ("object", misspelled)
    assert hub in error["suggestions"]
    del error["detail"]
    assert json.loads(response.headers["coldlink-names"]) == [error | {"replacement": None}]


def test_unknown_relation_error_has_value_and_suggestions(client):
    body = client.post("/predict", json={"subject": "Ada", "relation": "Consul"}).json()

    assert (body["field"], body["value"], body["suggestions"][0]) == ("relation", "Consul", "Consult")
