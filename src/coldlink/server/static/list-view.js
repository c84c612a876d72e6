// What the newcomers and anomalies views share: their state in the URL fragment, and a form of filters.

import { buildUrl } from "./api.js";
import { createElement, createInput, renderViewHeading } from "./dom.js";
import { showFieldError } from "./field-errors.js";
import { describeError, describeWarning } from "./messages.js";
import { formatTime } from "./time.js";

/** @import { View } from "./main.js" */
/** @import { Model } from "./model.js" */

/**
 * @typedef {object} ListState
 * @property {string} view The name of the list.
 * @property {number} page From 1.
 * @property {Record<string, string>} filters The request parameters that the user has set.
 */

const PAGE_SIZE = 24;
const FILTER_INPUTS = Object.freeze({
  since: { label: "From" },
  until: { label: "Before" },
  having: { label: "With concept", datalistId: "concept-names" },
  relation: { label: "Of relation", datalistId: "query-relations" },
});

/**
 * Parse the URL fragment of a list.
 * @param {string} fragment With its leading "#", or empty.
 * @returns {ListState}
 */
export function parseListFragment(fragment) {
  const parameters = new URLSearchParams(fragment.slice(1));
  return {
    view: parameters.get("view") ?? "newcomers",
    page: Math.max(1, Number.parseInt(parameters.get("page"), 10) || 1),
    filters: Object.fromEntries([...parameters].filter(([name]) => Object.hasOwn(FILTER_INPUTS, name))),
  };
}

/**
 * Render a list below its filters. If the server rejects a filter, the error stands beside it instead.
 * @param {Model} model
 * @param {ListState} state
 * @param {object} list
 * @param {string} list.title
 * @param {string[]} list.filterNames Keys of `FILTER_INPUTS`.
 * @param {() => Promise<{warnings: string[], content: HTMLElement[]}>} list.loadContent
 * @returns {Promise<View>}
 */
export async function loadListView(model, state, { title, filterNames, loadContent }) {
  const form = renderFilterForm(model, state, filterNames);
  const view = { title, tabName: state.view, content: [renderViewHeading(title), form] };
  try {
    const { warnings, content } = await loadContent();
    const notes = warnings.map((warning) => createElement("p", { className: "hint" }, describeWarning(warning)));
    view.content.push(...notes, ...content);
  } catch (error) {
    const control = form.elements.namedItem(error.field ?? "");
    if (!control) throw error;
    view.showError = () => showFieldError(control, describeError(error, model), error.suggestions);
  }
  return view;
}

/**
 * Return the request parameters that select the current page.
 * @param {ListState} state
 * @returns {{limit: number, offset: number}}
 */
export function getPageParameters(state) {
  return { limit: PAGE_SIZE, offset: (state.page - 1) * PAGE_SIZE };
}

/**
 * Render the links to the previous and the next page.
 * @param {ListState} state
 * @param {number} totalCount The number of items on all pages.
 * @returns {HTMLElement}
 */
export function renderPagination(state, totalCount) {
  const pageCount = Math.ceil(totalCount / PAGE_SIZE);
  const renderLink = (page, text) => createElement("a", { href: buildListFragment({ ...state, page }) }, text);
  return createElement(
    "nav",
    { className: "pagination", ariaLabel: "Pages", hidden: pageCount === 1 && state.page === 1 },
    state.page > 1 && renderLink(Math.min(state.page - 1, pageCount), "Previous"),
    createElement("span", { className: "hint" }, `Page ${state.page} of ${pageCount}`),
    state.page < pageCount && renderLink(state.page + 1, "Next"),
  );
}

/**
 * Return the URL fragment of a list, with its leading "#".
 * @param {ListState} state
 * @returns {string}
 */
export function buildListFragment({ view, page, filters }) {
  return buildUrl("", { view, ...filters, page: page > 1 ? page : "" }).replace("?", "#");
}

function renderFilterForm(model, state, filterNames) {
  const isUseful = { having: model.info.concept_names.length > 0, relation: model.onlyRelation === null };
  const fields = filterNames
    .filter((name) => isUseful[name] !== false || state.filters[name])
    .map((name) => {
      const { label, datalistId } = FILTER_INPUTS[name];
      const placeholder = datalistId ? "Any" : `e.g. ${formatTime(model.info.now)}`;
      const input = createInput({ name, placeholder, value: state.filters[name] ?? "" }, datalistId);
      return createElement("div", { className: "field" }, createElement("label", {}, label, " ", input));
    });
  const onsubmit = (event) => {
    event.preventDefault();
    const filters = Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, value.trim()]));
    location.hash = buildListFragment({ view: state.view, page: 1, filters });
  };
  const properties = { id: "list-filters", ariaLabel: "Filters", autocomplete: "off", onsubmit };
  return createElement("form", properties, fields, createElement("button", {}, "Filter"));
}
