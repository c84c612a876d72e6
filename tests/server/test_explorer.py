import copy
import csv
import json
import re
import shutil
from datetime import date, timedelta
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

import coldlink
from coldlink.server.reloader import ModelReloader

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = '<img src=x onerror="document.title=1"> & </script>'
TOKEN = "a-token-of-some-length"
FORMULA = "=1+1"
WIDE_VIEWPORT = {"width": 1380, "height": 700}
NARROW_VIEWPORT = {"width": 390, "height": 700}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def shared_page(browser):
    """Opening a page starts a renderer process, which takes as long as a short test."""
    return browser.new_page()


@pytest.fixture
def page(shared_page):
    """A blank page that must raise no script error, and send no request to another host."""
    script_errors = []
    requested_urls = []
    listeners = {
        "pageerror": lambda error: script_errors.append(error),
        "request": lambda request: requested_urls.append(request.url),
    }
    for event, listener in listeners.items():
        shared_page.on(event, listener)
    shared_page.set_viewport_size(WIDE_VIEWPORT)
    yield shared_page
    for event, listener in listeners.items():
        shared_page.remove_listener(event, listener)
    shared_page.unroute_all()
    shared_page.evaluate("location.protocol === 'http:' && sessionStorage.clear()")
    shared_page.goto("about:blank")
    assert script_errors == []
    assert [url for url in requested_urls if not url.startswith("http://127.0.0.1:")] == []


@pytest.fixture(scope="module")
def shop():
    """A synthetic shop with no relation column. Ids overlap, and products 30 to 33 have no order."""
    rng = np.random.default_rng(0)
    orders = pl.DataFrame(
        {
            "customer_id": rng.integers(0, 40, 400),
            "product_id": rng.integers(0, 30, 400),
            "date": [date(2024, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 60, 400)],
        }
    )
    titles = [f"Lamp {index}" for index in range(31)] + ["Copper kettle", MARKUP, FORMULA]
    products = pl.DataFrame({"product_id": range(34), "title": titles, "aisle": ["Home", "Garden"] * 17})
    return coldlink.api.open_source(coldlink.read(orders, attributes=products))


@pytest.fixture(scope="module")
def shop_url(shop, run_server):
    with run_server(ModelReloader(lambda: shop)) as url:
        yield url


def assert_titles_shown(page, answers):
    expected = [f"{title} {entity}" for title, entity in answers.select("entity_title", "entity").rows()]
    expect(page.locator("tbody button")).to_have_text(expected)


def assert_field_error(control, message):
    expect(control).to_have_attribute("aria-invalid", "true")
    expect(control).to_have_accessible_description(message)
    expect(control).to_be_focused()


def download_rows(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))


def assert_answers_shown(page, answers):
    expect(page.locator("tbody button")).to_have_text(answers["entity"].to_list())


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_explorer_navigates_from_newcomer_to_answers_evidence_and_download(page, base_url, predictor):
    newcomer = predictor.newcomers()["newcomer"][0]
    answers = predictor.predict(subject=newcomer, explain=True)
    third_answer = answers.row(2, named=True)
    reasons = third_answer["reasons"]

    page.goto(base_url)
    page.get_by_role("link", name=newcomer).click()
    assert_answers_shown(page, answers)
    expect(page.locator("tbody tr").nth(2)).to_contain_text(f"{third_answer['probability']:.1%}")

    page.locator("tbody tr").nth(2).click()
    expect(page.locator("#evidence h3")).to_have_text([reason["words"] for reason in reasons])
    expect(page.locator(".node.answer")).to_have_text(third_answer["entity"])
    expect(page.locator(".dot")).to_have_count(sum(len(reason["facts"]) for reason in reasons))

    assert [row["entity"] for row in download_rows(page)] == answers["entity"].to_list()

    page.go_back()
    expect(page.get_by_role("heading", name="Latest newcomers")).to_be_visible()


def test_explorer_accepts_keyboard_input_and_restores_it_from_url(page, browser, base_url, predictor, hub):
    facts = [("Ada", "Praise", hub, "2024-04-20")]
    answers = predictor.predict(subject="Ada", relation="Consult", facts=facts, concepts={"Ada": ["Media"]})

    page.goto(base_url)
    expect(page.get_by_role("heading", name="Latest newcomers")).to_be_visible()
    press_keys(page, "Tab", "Tab", "Tab", "Tab")
    page.keyboard.type("Ada")
    press_keys(page, "Tab", "Tab")
    page.keyboard.type("Consult")
    press_keys(page, "Tab", "Tab", "Tab", "Tab", "Enter")  # Describe a newcomer.
    press_keys(page, "Tab", "Enter")  # Add a fact.
    page.keyboard.type("Praise")
    press_keys(page, "Tab")
    page.keyboard.type(hub)
    expect(page.locator("#entities option").first).to_have_attribute("value", hub)
    press_keys(page, "Tab")
    page.keyboard.type("2024-04-20")
    press_keys(page, "Tab", "Tab", "Tab", "Enter")  # Add a concept.
    page.keyboard.type("Media")
    press_keys(page, "Enter")
    assert_answers_shown(page, answers)
    press_keys(page, "Tab", "Tab", "Tab", "Enter")  # Select the second answer.
    expect(page.locator(".node.answer")).to_have_text(answers["entity"][1])

    narrow_page = browser.new_page(viewport={"width": 340, "height": 700})
    narrow_page.goto(page.url)
    assert_answers_shown(narrow_page, answers)
    expect(narrow_page.locator(".node.answer")).to_have_text(answers["entity"][1])
    expect(narrow_page.get_by_label("Fact's object")).to_have_value(hub)
    assert narrow_page.evaluate("document.documentElement.scrollWidth") <= 340
    narrow_page.close()


def test_explorer_opens_bookmark_with_every_parameter(page, base_url, predictor, hub):
    query = {"object": "Ada", "relation": "Consult", "time": "2024-04-25", "within": "9d", "top": 4}
    fact = [hub, "Praise", "Ada", "2024-04-20"]
    answers = predictor.predict(**query, past_only=True, facts=[fact], concepts={"Ada": ["Media"]})
    last_answer = answers.row(-1, named=True)
    parameters = query | {"fact": json.dumps(fact), "concept": "Media", "answer": last_answer["entity"]}

    page.goto(f"{base_url}/#{urlencode(parameters)}")

    assert_answers_shown(page, answers)
    expect(page.get_by_role("columnheader")).to_have_text(["#", "Subject", "Probability", "Within 9d"])
    expect(page.locator("tr[aria-current] button")).to_have_text(last_answer["entity"])


def test_explorer_shows_errors_beside_their_fields(page, base_url, hub):
    page.goto(f"{base_url}/#subject=Ada&relation=Consul")
    assert_field_error(
        page.get_by_role("combobox", name="Relation"), re.compile(r"^There is no relation 'Consul'\. Did you")
    )
    page.get_by_role("button", name="Consult", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(10)
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_label("Time", exact=True).fill("03/04/2024")
    page.keyboard.press("Enter")
    time_advice = "as a time. Write it like 2024-04-29."
    assert_field_error(page.get_by_label("Time", exact=True), f"Cannot read '03/04/2024' {time_advice}")

    facts = [json.dumps(["Ada", "Praise", hub, time]) for time in ("2024-04-20", "soon")]
    page.goto(f"{base_url}/#{urlencode({'subject': 'Ada', 'fact': facts}, doseq=True)}")
    assert_field_error(page.get_by_label("Fact's time").nth(1), f"Cannot read 'soon' {time_advice}")

    page.goto(f"{base_url}/#view=newcomers&having=Nonesuch")
    assert_field_error(page.get_by_label("With concept"), re.compile("'Nonesuch'"))


def test_explorer_suggests_known_names_for_unknown_entity(page, base_url, predictor, hub):
    page.goto(f"{base_url}/#subject={hub.lower()}x")

    page.locator(".warning").get_by_role("link", name=hub, exact=True).click()

    assert_answers_shown(page, predictor.predict(subject=hub))
    expect(page.locator(".warning")).to_have_count(0)


def test_explorer_suggests_known_name_for_described_fact(page, base_url, predictor, hub):
    fact = json.dumps(["Ada", "Praise", f"{hub}x", "2024-04-20"])
    page.goto(f"{base_url}/#{urlencode({'subject': 'Ada', 'fact': fact})}")

    page.locator(".warning").get_by_role("link", name=hub, exact=True).click()

    expect(page.get_by_label("Fact's object")).to_have_value(hub)
    assert_answers_shown(page, predictor.predict(subject="Ada", facts=[("Ada", "Praise", hub, "2024-04-20")]))


def test_explorer_filters_answers_to_group(page, run_server, predictor, hub):
    grouped = copy.copy(predictor)
    grouped.add(relation_groups={"contact": ["Consult", "Praise"]})
    answers = grouped.predict(subject=hub, relation="contact", new="relation", having=["Media", "Country"])

    with run_server(ModelReloader(lambda: grouped)) as url:
        page.goto(url)
        expect(page.locator("#query-relations option").first).to_have_attribute("value", "contact")
        page.get_by_label("Entity").fill(hub)
        page.get_by_label("Relation or group").fill("contact")
        page.get_by_text("Filter the answers").click()
        page.get_by_role("combobox", name="Links").select_option("relation")
        for concept in ("Media", "Country"):
            page.get_by_role("button", name="By concept").click()
            page.keyboard.type(concept)
        page.keyboard.press("Enter")
        assert_answers_shown(page, answers)

        page.reload()
        expect(page.get_by_role("combobox", name="Links")).to_have_value("relation")
        assert_answers_shown(page, answers)


def test_explorer_answers_past_time_from_past_unless_user_chooses(page, base_url, predictor, hub):
    query = {"subject": hub, "time": "2024-02-01"}
    past_answers, hindsight_answers = (predictor.predict(**query, past_only=flag) for flag in (True, False))
    assert past_answers["entity"].to_list() != hindsight_answers["entity"].to_list()

    page.goto(f"{base_url}/#{urlencode(query)}")
    assert_answers_shown(page, past_answers)
    expect(page.locator(".time-hint")).to_contain_text("Answered from the past.")
    expect(page.locator("#evidence .timeline").filter(has_text="later")).to_have_count(0)

    page.get_by_role("link", name="Use later facts too").click()
    assert_answers_shown(page, hindsight_answers)
    expect(page.locator(".time-hint")).to_contain_text("Answered with hindsight.")
    expect(page.get_by_label("Also use later facts")).to_be_checked()

    page.goto(f"{base_url}/#subject={hub}&time=2024-05-01")
    expect(page.locator("main h1")).to_contain_text("2024-05-01")
    expect(page.locator(".time-hint")).to_have_count(0)


def test_explorer_pages_and_filters_newcomers(page, base_url, predictor):
    def list_newcomers(**options):
        return predictor.newcomers("2024-03-01", top=1, **options)["newcomer"].unique(maintain_order=True)

    newcomers = list_newcomers().to_list()
    assert len(newcomers) > 24

    page.goto(base_url)
    page.get_by_role("link", name="Include earlier newcomers").click()
    expect(page.locator("main")).to_contain_text(f"{np.count_nonzero(predictor.graph.degrees)} entities were")
    page.get_by_label("From").fill("2024-03-01")
    page.keyboard.press("Enter")
    # Both lists have the same first page, so wait until the filtered one has replaced the links.
    expect(page.locator("main")).to_contain_text(f"{len(newcomers)} entities were")
    for offset in range(0, len(newcomers), 24):
        if offset:
            page.get_by_role("link", name="Next", exact=True).click()
        expect(page.locator(".newcomers h2")).to_have_text(newcomers[offset : offset + 24])
    expect(page.get_by_role("link", name="Next", exact=True)).to_have_count(0)
    assert {row["newcomer"] for row in download_rows(page)} == set(newcomers)

    page.get_by_role("textbox", name="Before").fill("2024-04-01")
    page.get_by_label("With concept").fill("Media")
    page.keyboard.press("Enter")
    expected = list_newcomers(until="2024-04-01", having="Media").to_list()
    assert expected
    expect(page.locator(".newcomers h2")).to_have_text(expected)


def test_explorer_lists_anomalies_with_titles_and_opens_their_query(page, shop_url, shop):
    anomalies = shop.anomalies(since="2024-02-26", limit=24)
    first_anomaly = anomalies.row(0, named=True)

    page.goto(shop_url)
    page.get_by_role("link", name="Anomalies").click()
    expect(page.get_by_role("link", name="Anomalies")).to_have_attribute("aria-current", "page")
    page.get_by_label("From").fill("2024-02-26")
    page.keyboard.press("Enter")
    expect(page.locator("tbody td:nth-child(2) > span")).to_have_text(
        [
            f"customer {subject} linked to {title} {product}"
            for subject, title, product in anomalies.select("subject", "object_title", "object").rows()
        ]
    )

    page.locator("tbody").get_by_role("link").first.click()
    query = {name: first_anomaly[name] for name in ("subject", "time")}
    assert_titles_shown(page, shop.predict(**query, past_only=True))


def test_explorer_never_mixes_replaced_model_with_previous_one(page, run_server, shop, tmp_path):
    model_path = tmp_path / "shop.coldlink"
    edited = copy.copy(shop)
    edited.save(model_path)

    def add_orders(day):
        edited.add([(7, "linked to", product, f"2024-03-0{day}") for product in range(day, 30, 5)])
        edited.save(model_path)
        return edited.predict(subject=7)

    with run_server(ModelReloader(lambda: coldlink.load(model_path), model_path)) as url:
        page.goto(f"{url}/#subject=7")
        assert_titles_shown(page, shop.predict(subject=7))

        # An action on the previous model's answers shows those of the new one instead.
        answers = add_orders(1)
        page.get_by_role("button", name="Download CSV").click()
        expect(page.locator("#notice")).to_contain_text("now shows the new one")
        expect(page.locator("#summary")).to_contain_text("up to 2024-03-01")
        assert_titles_shown(page, answers)
        assert [row["entity_title"] for row in download_rows(page)] == answers["entity_title"].to_list()

        # Without an action, the answers stay until the user updates them.
        later_answers = add_orders(2)
        page.evaluate("dispatchEvent(new Event('focus'))")
        expect(page.locator("#summary")).to_contain_text("up to 2024-03-02")
        assert_titles_shown(page, answers)
        page.get_by_role("button", name="Update").click()
        assert_titles_shown(page, later_answers)

        def replace_model_and_continue(route):
            add_orders(3)
            route.continue_()

        # The model changes between two requests of one view.
        page.route("**/evidence", replace_model_and_continue, times=1)
        page.goto(f"{url}/#subject=8")
        expect(page.locator("main h1")).to_contain_text("at 2024-03-04")
        assert_titles_shown(page, edited.predict(subject=8))


def test_explorer_describes_customer_without_relation_and_follows_rename(page, shop_url, shop):
    page.goto(shop_url)
    page.get_by_label("Entity").fill("Ann")
    page.get_by_text("Describe a newcomer").click()
    for _ in range(2):
        page.get_by_role("button", name="Add a fact").click()
    expect(page.get_by_role("combobox", name="relation")).to_have_count(0)
    page.get_by_label("Fact's product").first.fill("3")
    page.get_by_label("Fact's time").first.fill("")
    page.get_by_text("Describe a newcomer").click()
    page.get_by_role("button", name="Predict links").click()
    assert_field_error(page.get_by_label("Fact's time").first, "Enter this fact's time, or remove the fact.")

    # The second fact is still empty, and is ignored.
    page.keyboard.type("2024-02-28")
    page.get_by_label("Entity").fill("Anna")
    page.keyboard.press("Enter")
    assert_titles_shown(page, shop.predict(subject="Anna", facts=[("Anna", "linked to", 3, "2024-02-28")]))
    expect(page.get_by_label("Fact's customer")).to_have_value("Anna")

    page.get_by_text("no fact held, and 1 described").click()
    expect(page.locator(".fact-list li")).to_have_text(["2024-02-28 Anna linked to Lamp 3 3 described"])


def test_explorer_tags_described_facts_and_lists_all_held_ones(page, base_url, predictor, hub):
    fact_count, partner = predictor.search(hub)["facts"][0], predictor.search("")["entity"][1]
    assert fact_count > 100
    fact = json.dumps([hub, "Praise", partner, "2024-04-30"])
    query = {"subject": hub, "relation": "Praise", "time": "2024-05-01", "among": partner, "fact": fact}

    page.goto(f"{base_url}/#{urlencode(query)}")
    expect(page.locator(".timeline li:has(.described)")).to_contain_text(["2024-04-30"])
    expect(page.locator(".timeline li:has(.described)").filter(has_not_text="2024-04-30")).to_have_count(0)

    page.get_by_text(f"{fact_count:,} facts held").click()
    page.get_by_role("button", name="List all").click()
    expect(page.locator(".fact-list li")).to_have_count(fact_count + 1)
    expect(page.locator(".fact-list .described")).to_have_count(1)


def test_explorer_ranks_unseen_products_and_keeps_titles_as_text(page, shop_url, shop):
    page.goto(f"{shop_url}/#subject=7")
    page.get_by_text("Filter the answers").click()
    page.get_by_label("Candidates").select_option("unseen")
    page.get_by_role("button", name="Predict links").click()

    assert_titles_shown(page, shop.predict(subject=7, candidates="unseen"))
    expect(page.get_by_role("columnheader", name="Product")).to_be_visible()
    assert page.locator("main img").count() == 0
    assert {row["entity_title"] for row in download_rows(page)} >= {MARKUP, f"'{FORMULA}"}


def test_explorer_finds_product_by_title_and_selects_its_side(page, shop_url, shop):
    page.goto(shop_url)
    page.get_by_label("Entity").fill("kettle")
    expect(page.locator("#entities option")).to_have_attribute("label", "Copper kettle")

    page.get_by_label("Entity").fill(page.locator("#entities option").get_attribute("value"))
    page.keyboard.press("Enter")

    expect(page.get_by_role("radio", name="Product")).to_be_checked()
    expect(page.locator("main h1")).to_contain_text("Which customer links with Copper kettle 31?")


@pytest.mark.parametrize("viewport", [WIDE_VIEWPORT, NARROW_VIEWPORT], ids=["wide", "narrow"])
def test_explorer_keeps_scroll_position_and_top(page, base_url, predictor, hub, viewport):
    answers = predictor.predict(subject=hub, top=50)
    page.set_viewport_size(viewport)
    page.goto(f"{base_url}/#subject={hub}")
    page.get_by_role("button", name="Show the top 50").click()
    assert_answers_shown(page, answers)

    row = page.locator("tbody tr").nth(40)
    row.evaluate("row => row.scrollIntoView({block: 'center'})")
    scroll_position = page.evaluate("scrollY")
    row.click()
    expect(page.locator("#evidence h2")).to_have_text(f"Why {answers['entity'][40]}?")
    expect(page.locator("#evidence h2")).to_be_in_viewport()
    assert page.evaluate("scrollY") == scroll_position > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]

    page.get_by_role("link", name="Its own links").click()
    assert_answers_shown(page, predictor.predict(subject=answers["entity"][40], top=50))
    expect(page.locator("main h1")).to_be_in_viewport()

    page.go_back()
    expect(page.locator("tr[aria-current] button")).to_have_text(answers["entity"][40])
    assert page.evaluate("scrollY") == scroll_position

    page.get_by_role("combobox", name="Relation").fill("Praise")
    page.keyboard.press("Enter")
    assert_answers_shown(page, predictor.predict(subject=hub, relation="Praise", top=50))


def test_explorer_shows_reason_of_any_kind_without_facts(page, base_url, hub):
    reasons = [{"kind": f"kind {index}", "words": MARKUP, "weight": 1, "facts": []} for index in range(4)]
    page.route("**/evidence", lambda route: route.fulfill(json=reasons))

    page.goto(f"{base_url}/#subject={hub}")

    expect(page.locator("#evidence h3")).to_have_text([MARKUP] * 4)
    expect(page.locator(".graph, .timeline, .time-axis")).to_have_count(0)


def test_explorer_reports_truncated_url_and_unreachable_server(page, base_url):
    page.goto(f"{base_url}/#subject=Ada&fact=%5B%22Ada")
    expect(page.get_by_role("alert")).to_contain_text("URL is incomplete")

    page.route("**/predict", lambda route: route.abort())
    page.goto(f"{base_url}/#subject=Ada")
    expect(page.get_by_role("alert")).to_contain_text("does not respond")


def test_explorer_requires_token_and_renders_markup_in_labels_as_text(page, run_server):
    facts = [(MARKUP, f"r{MARKUP}", f"{time}{MARKUP}", time) for time in range(4)]
    facts.append((f"0{MARKUP}", f"r{MARKUP}", f"1{MARKUP}", 3))
    predictor = coldlink.api.open_source(coldlink.read(facts, {MARKUP: [f"c{MARKUP}"]}))

    with run_server(ModelReloader(lambda: predictor), TOKEN) as url:
        page.goto(url)
        for token in ("invalid", TOKEN):
            page.get_by_label("Token", exact=True).fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text("That is not the token.")).to_be_visible(visible=token != TOKEN)
        expect(page.get_by_text(f"c{MARKUP}")).to_be_visible()
        assert page.locator("main img").count() == 0

        page.get_by_role("link", name=MARKUP, exact=True).click()
        assert_answers_shown(page, predictor.predict(subject=MARKUP))
        expect(page.locator(".node.query-entity")).to_have_text(MARKUP)
        assert page.locator("main img").count() == 0
        assert page.title() == f"{MARKUP} · coldlink"
        assert "token" not in page.url

        # The prompt returns for a token that the server no longer accepts, and the action then completes.
        page.evaluate("sessionStorage.setItem('token', 'an-expired-token')")
        page.locator("tbody tr").nth(1).click()
        assert_field_error(page.get_by_label("Token", exact=True), "The server no longer accepts your token.")
        page.keyboard.type(TOKEN)
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr").nth(1)).to_have_attribute("aria-current", "true")
        expect(page.get_by_role("dialog")).to_be_hidden()


def test_explorer_separates_likeliest_relation_from_probabilities(page, base_url, predictor, hub):
    answers = predictor.predict(subject=hub)
    relation = answers["likeliest_relation"][0]

    page.goto(f"{base_url}/#subject={hub}")
    assert_answers_shown(page, answers)
    expect(page.locator("tbody")).not_to_contain_text(relation)

    page.locator("#evidence").get_by_role("link", name=relation).click()
    expect(page.get_by_role("combobox", name="Relation")).to_have_value(relation)
    assert_answers_shown(page, predictor.predict(subject=hub, relation=relation))


@pytest.mark.parametrize(
    ("time_format", "first_time", "day_length"),
    [
        ("unix", 1_704_067_200, 86_400),
        ("unix-ns", 1_704_067_200 * 10**9, 86_400 * 10**9),
        ("excel", 45_292, 1),
    ],
)
def test_explorer_shows_tick_counts_as_dates(page, run_server, time_format, first_time, day_length):
    facts = [("Ada", "met", f"N{day}", first_time + day * day_length) for day in range(6)]
    predictor = coldlink.api.open_source(coldlink.read(facts, time_format=time_format))
    noon = first_time + 7 * day_length + day_length / 2

    with run_server(ModelReloader(lambda: predictor)) as url:
        page.goto(url)
        expect(page.locator("#summary")).to_contain_text("up to 2024-01-06")
        expect(page.get_by_text("First seen 2024-01-06")).to_be_visible()

        page.goto(f"{url}/#subject=Ada&time={noon:.1f}")
        expect(page.get_by_label("Time", exact=True)).to_have_value("2024-01-08 12:00:00")
        page.get_by_text("Describe a newcomer").click()
        page.get_by_role("button", name="Add a fact").click()
        expect(page.get_by_label("Fact's time")).to_have_value("2024-01-06")
        page.get_by_label("Fact's object").fill("N0")
        page.keyboard.press("Enter")
        expect(page.get_by_text("and 1 described")).to_be_visible()
        expect(page.locator("main h1")).to_contain_text("at 2024-01-08 12:00:00")
        expect(page.locator(".timeline small").first).to_contain_text("2024-01-0")
        expect(page.locator("main")).not_to_contain_text(re.compile(r"\d{5}"), use_inner_text=True)


def test_explorer_shows_scores_for_model_without_probabilities_or_reasons(page, run_server, predictor, hub):
    baseline = coldlink.fit(predictor.graph, "popularity")

    with run_server(ModelReloader(lambda: baseline)) as url:
        page.goto(f"{url}/#object={hub}")
        expect(page.get_by_role("columnheader")).to_have_text(["#", "Subject", "Score"])
        expect(page.locator("tbody bdi")).to_have_text(baseline.predict(object=hub)["entity"].to_list())
        expect(page.locator("#evidence")).to_have_count(0)
