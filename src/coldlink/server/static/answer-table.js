// The table of ranked answers.

import { createElement } from "./dom.js";
import { addSideType, getOppositeSide, getSideName, renderEntity } from "./entities.js";
import { formatPercent } from "./format.js";

/** @import { Model } from "./model.js" */
/** @import { Query } from "./query.js" */

/**
 * Return the label of an answer, as `addSideType` does.
 * @param {Model} model
 * @param {Query} query
 * @param {object} answer A row of /predict.
 * @returns {string}
 */
export function getAnswerLabel(model, query, answer) {
  return addSideType(model, getOppositeSide(query.side), answer.entity);
}

/**
 * Render a table with a row for each answer. If the model explains, each row has a button.
 * @param {Model} model
 * @param {Query} query
 * @param {object[]} answers The rows of /predict: at least one.
 * @returns {HTMLTableElement}
 */
export function renderAnswerTable(model, query, answers) {
  const renderHeading = (text, className = "") => createElement("th", { scope: "col", className }, text);
  const headingRow = createElement(
    "tr",
    {},
    renderHeading("#", "rank"),
    renderHeading(getSideName(model, getOppositeSide(query.side))),
    renderHeading(answers[0].probability === null ? "Score" : "Probability", "number"),
    query.within && renderHeading(`Within ${query.within}`, "number"),
  );
  const rows = answers.map((answer) => renderAnswerRow(model, query, answer, answers[0]));
  return createElement("table", {}, createElement("thead", {}, headingRow), createElement("tbody", {}, rows));
}

function renderAnswerRow(model, query, answer, topAnswer) {
  const isSelectable = model.info.abilities.explains;
  const entity = renderEntity(model, getAnswerLabel(model, query, answer));
  const entityCell = createElement(
    "td",
    {},
    // The button makes the row reachable by keyboard. Its click bubbles up to the row.
    isSelectable ? createElement("button", { className: "unstyled" }, entity) : entity,
    answer.known && createElement("small", {}, answer.relation === null ? "already linked" : "already a fact"),
  );
  return createElement(
    "tr",
    isSelectable ? { className: "selectable" } : {},
    createElement("td", { className: "rank" }, answer.rank),
    entityCell,
    renderScoreCell(answer, topAnswer),
    query.within && createElement("td", { className: "number" }, formatPercent(answer.link_probability)),
  );
}

// A probability has a bar, scaled to that of the top answer. A model without probabilities shows its score.
function renderScoreCell(answer, topAnswer) {
  if (answer.probability === null) return createElement("td", { className: "number" }, answer.score.toFixed(2));
  const width = `${(100 * answer.probability) / topAnswer.probability}%`;
  const bar = createElement("span", { className: "bar" }, createElement("i", { style: { width } }));
  return createElement("td", { className: "number" }, formatPercent(answer.probability), bar);
}
