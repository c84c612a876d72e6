// The removable rows of the query form: described facts, and lists of labels.

import { createElement, createInput, getElement } from "./dom.js";
import { getQuerySide, getSideName } from "./entities.js";
import { formatTimeInput } from "./time.js";

/** @import { Model } from "./model.js" */

/** For each list of labels, by its name in a query: its inputs' accessible name, placeholder and suggestions. */
export const LABEL_LISTS = Object.freeze({
  concepts: { ariaLabel: "Concept", placeholder: "concept", datalistId: "concept-names" },
  having: { ariaLabel: "Answer's concept", placeholder: "with this concept", datalistId: "concept-names" },
  among: { ariaLabel: "Answer's name", placeholder: "with this name", datalistId: "entities" },
});

const FACT_INPUTS = [
  { role: "subject", datalistId: "entities" },
  { role: "relation", datalistId: "relations" },
  { role: "object", datalistId: "entities" },
  { role: "time", datalistId: null },
];
// The class of an input that names the query entity, and so changes with it.
const QUERY_ENTITY_CLASS = "query-entity";

/**
 * Return the inputs of a row, or of all rows of a list.
 * @param {HTMLElement} container
 * @returns {HTMLInputElement[]}
 */
export function getInputs(container) {
  return [...container.querySelectorAll("input")];
}

/**
 * Return the rows of the described facts, except those in which the user has typed nothing.
 * @returns {HTMLElement[]}
 */
export function getFactRows() {
  const isTyped = (input) =>
    input.value.trim() && !input.hidden && input.dataset.role !== "time" && !isQueryEntity(input);
  const isSelfLoop = (inputs) => inputs.filter(isQueryEntity).length > 1;
  return [...getElement("facts").querySelectorAll(".input-row")].filter(
    (row) => getInputs(row).some(isTyped) || isSelfLoop(getInputs(row)),
  );
}

/**
 * Render the inputs of a described fact. If the graph has one relation, its input is hidden.
 * @param {Model} model
 * @param {Array<string | number>} values [subject, relation, object, time].
 * @param {{side: string, entity: string}} query An end that equals its entity follows that entity's later renames.
 * @returns {HTMLElement}
 */
export function renderFactRow(model, values, query) {
  const inputs = FACT_INPUTS.map(({ role, datalistId }, index) => {
    const text = values[index] ?? "";
    const placeholder = datalistId === "entities" ? getSideName(model, role).toLowerCase() : role;
    const value = role === "time" ? formatTimeInput(text) : text;
    const hidden = role === "relation" && value === model.onlyRelation;
    const input = createInput({ ariaLabel: `Fact's ${placeholder}`, placeholder, value, hidden }, datalistId);
    input.dataset.role = role;
    markQueryEntity(model, input, query);
    return input;
  });
  return renderRemovableRow("facts", "fact", inputs);
}

/**
 * Render the inputs of a new fact of the query entity.
 * @param {Model} model
 * @param {{side: string, entity: string}} query
 * @param {string} time
 * @returns {HTMLElement}
 */
export function renderNewFactRow(model, query, time) {
  const side = getQuerySide(model, query.side);
  const fact = { relation: model.onlyRelation, time, [side]: query.entity };
  const row = renderFactRow(model, FACT_INPUTS.map(({ role }) => fact[role]), query);
  row.querySelector(`[data-role=${side}]`).classList.add(QUERY_ENTITY_CLASS); // Even if it has no name yet.
  return row;
}

/**
 * Record whether an input of a described fact names the query entity.
 * @param {Model} model
 * @param {HTMLInputElement} input
 * @param {{side: string, entity: string}} query
 */
export function markQueryEntity(model, input, { side, entity }) {
  const { role } = input.dataset;
  // In a two-sided graph, the same id on the other side is another entity.
  const isCandidateEnd = model.info.side_types ? role === side : role === "subject" || role === "object";
  input.classList.toggle(QUERY_ENTITY_CLASS, isCandidateEnd && entity !== "" && input.value.trim() === entity);
}

/**
 * Give the query entity a new name in all described facts.
 * @param {string} entity
 */
export function renameQueryEntity(entity) {
  for (const input of getInputs(getElement("facts")).filter(isQueryEntity)) input.value = entity;
}

/**
 * Render the input of one label.
 * @param {string} listName A key of `LABEL_LISTS`.
 * @param {string} value
 * @returns {HTMLElement}
 */
export function renderLabelRow(listName, value) {
  const { datalistId, ...properties } = LABEL_LISTS[listName];
  const input = createInput({ ...properties, value }, datalistId);
  return renderRemovableRow(listName, properties.ariaLabel.toLowerCase(), [input]);
}

/**
 * Add a row to a list, and focus its first empty input.
 * @param {string} listName "facts", or a key of `LABEL_LISTS`.
 * @param {HTMLElement} row
 */
export function appendRow(listName, row) {
  getElement(listName).append(row);
  getInputs(row).find((input) => !input.value && !isQueryEntity(input)).focus();
}

function isQueryEntity(input) {
  return input.classList.contains(QUERY_ENTITY_CLASS);
}

function renderRemovableRow(listName, noun, inputs) {
  const removeButton = createElement("button", { type: "button", ariaLabel: `Remove this ${noun}` }, "×");
  const row = createElement("div", { className: `field input-row ${listName}` }, inputs, removeButton);
  removeButton.onclick = () => {
    row.remove();
    getElement(`add-${listName}`).focus();
  };
  return row;
}
