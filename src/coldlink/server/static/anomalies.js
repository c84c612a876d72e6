// The anomalies view: the least expected facts of a period, each beside the object that was expected instead.

import { buildUrl, MAX_ROWS_PER_REQUEST } from "./api.js";
import { createElement } from "./dom.js";
import { renderDownloadButton } from "./download.js";
import { addSideType, getFactLabels, loadTitles, renderEntity, renderFact } from "./entities.js";
import { formatPercent } from "./format.js";
import { getPageParameters, loadListView, renderPagination } from "./list-view.js";
import { buildFragment } from "./query.js";
import { formatTime } from "./time.js";

/** @import { ListState } from "./list-view.js" */
/** @import { View, ViewActions } from "./main.js" */
/** @import { Model } from "./model.js" */

const EMPTY_HINT = "Choose an earlier date, or remove a filter.";
const SURPRISE_HINT =
  "Each fact is scored on earlier facts only. A high surprise means an unusual partner, not a false or important fact.";

/**
 * Fetch the anomalies, and render the view.
 * @param {Model} model
 * @param {ListState} state
 * @param {ViewActions} actions
 * @returns {Promise<View>}
 */
export function loadAnomaliesView(model, state, actions) {
  const filterNames = ["since", "until", "having", "relation"];
  const loadContent = () => loadAnomalies(model, state, actions);
  return loadListView(model, state, { title: "Least expected facts", filterNames, loadContent });
}

async function loadAnomalies(model, state, { onError }) {
  const parameters = { ...state.filters, ...getPageParameters(state) };
  const { data: rows, warnings, totalCount } = await model.fetchJson(buildUrl("anomalies", parameters));
  if (totalCount === 0) return { warnings, content: [createElement("p", {}, EMPTY_HINT)] };
  const expectedLabels = rows.filter((row) => row.expected !== null).map((row) => getExpectedLabel(model, row));
  await loadTitles(model, [...rows.flatMap((row) => getFactLabels(model, row)), ...expectedLabels]);

  const renderHeading = (text, className = "") => createElement("th", { scope: "col", className }, text);
  const headings = [
    renderHeading("#", "rank"),
    renderHeading("Fact"),
    renderHeading("Expected"),
    renderHeading("Surprise", "number"),
  ];
  const table = createElement(
    "table",
    { className: "anomalies" },
    createElement("thead", {}, createElement("tr", {}, headings)),
    createElement("tbody", {}, rows.map((row) => renderRow(model, row))),
  );
  const url = buildUrl("anomalies", { ...state.filters, limit: MAX_ROWS_PER_REQUEST, format: "csv" });
  const downloadButton = renderDownloadButton(model, { url, fileName: "anomalies.csv" }, onError);
  const card = createElement(
    "section",
    { className: "card", ariaLabel: "Anomalies" },
    table,
    createElement("div", { className: "actions" }, downloadButton, renderPagination(state, totalCount)),
    createElement("p", { className: "hint" }, SURPRISE_HINT),
  );
  return { warnings, content: [card] };
}

function getExpectedLabel(model, row) {
  return addSideType(model, "object", row.expected);
}

function renderRow(model, row) {
  const details = `${formatTime(row.time)} · probability ${formatPercent(row.probability)}`;
  return createElement(
    "tr",
    {},
    createElement("td", { className: "rank" }, row.rank),
    createElement("td", {}, renderFact(model, row), createElement("small", {}, details)),
    createElement("td", { className: "expected" }, row.expected !== null && renderExpected(model, row)),
    createElement("td", { className: "number" }, row.surprise.toFixed(1)),
  );
}

// The expected object links to the fact's query, as answered from the past.
function renderExpected(model, row) {
  const relation = model.onlyRelation === null ? row.relation : "";
  const href = buildFragment({ entity: row.subject, relation, time: String(row.time), answer: String(row.expected) });
  return [
    createElement("a", { href }, renderEntity(model, getExpectedLabel(model, row))),
    createElement("small", {}, `probability ${formatPercent(row.expected_probability)}`),
  ];
}
