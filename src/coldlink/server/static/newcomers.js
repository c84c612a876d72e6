// The start view: pages of cards for the newcomers of a period, each of which links to its predictions.

import { buildUrl, MAX_ROWS_PER_REQUEST } from "./api.js";
import { createElement, renderConcepts } from "./dom.js";
import { renderDownloadButton } from "./download.js";
import { addSideType, getOppositeSide, getQuerySide, loadTitles, renderEntity } from "./entities.js";
import { formatCount, formatPercent } from "./format.js";
import { buildListFragment, getPageParameters, loadListView, renderPagination } from "./list-view.js";
import { buildFragment } from "./query.js";
import { formatTime } from "./time.js";

/** @import { ListState } from "./list-view.js" */
/** @import { View, ViewActions } from "./main.js" */
/** @import { Model } from "./model.js" */

const MAX_CONCEPTS_PER_CARD = 3;

/**
 * Fetch a page of newcomers, and render the view.
 * @param {Model} model
 * @param {ListState} state
 * @param {ViewActions} actions
 * @returns {Promise<View>}
 */
export function loadNewcomersView(model, state, actions) {
  const filterNames = ["since", "until", "having"];
  const loadContent = () => loadPage(model, state, actions);
  return loadListView(model, state, { title: "Latest newcomers", filterNames, loadContent });
}

async function loadPage(model, state, { onError }) {
  const parameters = { ...state.filters, top: 1 };
  const url = buildUrl("newcomers", { ...parameters, ...getPageParameters(state) });
  const { data: rows, warnings, totalCount } = await model.fetchJson(url);
  const showAllLink = renderShowAllLink(model, state);
  if (totalCount === 0) return { warnings, content: [showAllLink] };
  // A newcomer has a row for each direction. Its card shows the first.
  const firstRows = [...Map.groupBy(rows, (row) => getNewcomerLabel(model, row)).values()].map(([row]) => row);
  await loadTitles(model, firstRows.flatMap((row) => [getNewcomerLabel(model, row), getAnswerLabel(model, row)]));
  const cards = createElement("ul", { className: "newcomers" }, firstRows.map((row) => renderCard(model, row)));
  const downloadUrl = buildUrl("newcomers", { ...parameters, limit: MAX_ROWS_PER_REQUEST, format: "csv" });
  const downloadButton = renderDownloadButton(model, { url: downloadUrl, fileName: "newcomers.csv" }, onError);
  const actions = createElement("div", { className: "actions" }, downloadButton, renderPagination(state, totalCount));
  return { warnings, content: [showAllLink, cards, actions] };
}

function getNewcomerLabel(model, row) {
  return addSideType(model, getOppositeSide(row.asked_for), row.newcomer);
}

function getAnswerLabel(model, row) {
  return addSideType(model, row.asked_for, row.entity);
}

// Without `since`, the server lists only the last few steps, which may omit newcomers that were just added.
function renderShowAllLink(model, state) {
  if (state.filters.since) return null;
  const filters = { ...state.filters, since: formatTime(model.info.start) };
  const href = buildListFragment({ ...state, filters, page: 1 });
  return createElement("p", { className: "hint" }, createElement("a", { href }, "Include earlier newcomers"));
}

function renderCard(model, row) {
  const href = buildFragment({ side: getQuerySide(model, getOppositeSide(row.asked_for)), entity: row.newcomer });
  const link = createElement("a", { href }, renderEntity(model, getNewcomerLabel(model, row)));
  const caption = createElement("span", { className: "hint" }, "Likeliest link ");
  const topAnswer = createElement("span", {}, caption, renderEntity(model, getAnswerLabel(model, row)));
  const probability = row.probability !== null && createElement("b", {}, formatPercent(row.probability));
  const history = `First seen ${formatTime(row.first_seen)} · ${formatCount(row.facts, "fact")}`;
  return createElement(
    "li",
    { className: "card" },
    createElement("h2", {}, link),
    createElement("p", { className: "hint" }, history),
    renderConcepts(row.concepts.slice(0, MAX_CONCEPTS_PER_CARD)),
    createElement("p", { className: "top-answer" }, topAnswer, probability),
  );
}
