// Reading, filling and validating the query form.

import { getElement, setSuggestions } from "./dom.js";
import { getSideName, SIDES, splitSideType } from "./entities.js";
import { showFieldError } from "./field-errors.js";
import {
  appendRow,
  getFactRows,
  getInputs,
  LABEL_LISTS,
  markQueryEntity,
  renameQueryEntity,
  renderFactRow,
  renderLabelRow,
  renderNewFactRow,
} from "./input-rows.js";
import { describeError, getErrorRowIndex, isTimeError } from "./messages.js";
import { OPTIONAL_FIELDS } from "./query.js";
import { formatTime, formatTimeInput } from "./time.js";

/** @import { ApiError } from "./api.js" */
/** @import { Model } from "./model.js" */
/** @import { Query } from "./query.js" */

/** The form of index.html. */
export const queryForm = getElement("query");

const SCALAR_FIELDS = ["side", "entity", ...OPTIONAL_FIELDS];
const controls = queryForm.elements;

/**
 * Offer a model's labels, and hide the controls that it cannot use.
 * @param {Model} model
 */
export function configureForm(model) {
  const { abilities, calendar, now, relation_names: relations, relation_groups: groups } = model.info;
  for (const side of SIDES) getElement(`${side}-name`).textContent = getSideName(model, side);
  getElement("relation-name").textContent = groups.length > 0 ? "Relation or group" : "Relation";
  getElement("relation-field").hidden = getElement("new-relation-option").hidden = model.onlyRelation !== null;
  getElement("within-field").hidden = !abilities.link_probabilities;
  getElement("later-facts-field").hidden = !abilities.keeps_to_past;
  getElement("description").hidden = !abilities.uses_new_facts;
  controls.within.placeholder = calendar ? "e.g. 30d" : "e.g. 5";

  const relationOptions = relations.map((value) => ({ value }));
  setSuggestions("relations", relationOptions);
  setSuggestions("query-relations", [...groups.map((value) => ({ value, label: "group" })), ...relationOptions]);
  setSuggestions("concept-names", model.info.concept_names.map((value) => ({ value })));

  getElement("add-facts").onclick = () => appendRow("facts", renderNewFactRow(model, readForm(), formatTime(now)));
  for (const name of Object.keys(LABEL_LISTS)) {
    getElement(`add-${name}`).onclick = () => appendRow(name, renderLabelRow(name, ""));
  }
  getElement("facts").oninput = ({ target }) => markQueryEntity(model, target, readForm());
  controls.entity.oninput = () => applyEntityInput(model);
}

/**
 * Return the query that the form contains.
 * @returns {Omit<Query, "top" | "answer">}
 */
export function readForm() {
  return {
    ...Object.fromEntries(SCALAR_FIELDS.map((name) => [name, controls[name].value.trim()])),
    ...Object.fromEntries(Object.keys(LABEL_LISTS).map((name) => [name, readValues(getElement(name)).filter(Boolean)])),
    usesLaterFacts: controls.later.checked,
    facts: getFactRows().map(readValues),
  };
}

/**
 * Replace the form's content with a query, and expand the sections that it uses.
 * @param {Model} model
 * @param {Query} query
 */
export function fillForm(model, query) {
  for (const name of SCALAR_FIELDS) controls[name].value = query[name];
  controls.time.value = formatTimeInput(query.time);
  controls.later.checked = query.usesLaterFacts;
  getElement("facts").replaceChildren(...query.facts.map((fact) => renderFactRow(model, fact, query)));
  for (const name of Object.keys(LABEL_LISTS)) {
    getElement(name).replaceChildren(...query[name].map((label) => renderLabelRow(name, label)));
  }
  const isAnySet = (...names) => names.some((name) => query[name].length > 0);
  if (isAnySet("facts", "concepts")) getElement("description").open = true;
  if (isAnySet("new", "candidates", "having", "among")) getElement("filters").open = true;
}

/**
 * Show an error beside the first required input that is empty.
 * @returns {boolean} Whether the form can be submitted.
 */
export function validateForm() {
  const emptyInput = [controls.entity, ...getFactRows().flatMap(getInputs)].find((input) => !input.value.trim());
  if (emptyInput === controls.entity) showFieldError(emptyInput, "Enter the name of an entity.");
  else if (emptyInput) showFieldError(emptyInput, `Enter this fact's ${emptyInput.placeholder}, or remove the fact.`);
  return !emptyInput;
}

/**
 * Show an error response beside the control that caused it.
 * @param {Model} model
 * @param {ApiError} error
 * @returns {boolean} False if the form has no visible control for the error's field.
 */
export function showFormError(model, error) {
  const control = findInvalidControl(error);
  if (!control || control.closest("[hidden]")) return false;
  showFieldError(control, describeError(error, model), error.suggestions);
  return true;
}

function readValues(container) {
  return getInputs(container).map((input) => input.value.trim());
}

// A name with a type, as the suggestions of a two-sided graph have, also selects its side.
function applyEntityInput(model) {
  const { side, name } = splitSideType(model, controls.entity.value.trim());
  if (side && name) {
    controls.side.value = side;
    controls.entity.value = name;
  }
  renameQueryEntity(controls.entity.value.trim());
}

function findInvalidControl(error) {
  const { field, message } = error;
  if (SIDES.includes(field)) return controls.entity;
  if (OPTIONAL_FIELDS.includes(field)) return controls[field];
  if (field !== "facts" && !Object.hasOwn(LABEL_LISTS, field)) return null;
  const rows = [...getElement(field).querySelectorAll(".input-row")];
  const inputs = getInputs(rows[getErrorRowIndex(error)] ?? getElement(field)).filter((input) => !input.hidden);
  const candidates = isTimeError(error) ? inputs.filter((input) => input.dataset.role === "time") : inputs;
  const isInvalid = ({ value }) => value === error.value || message.includes(`'${value}'`);
  return candidates.find((input) => !input.value || isInvalid(input)) ?? candidates[0];
}
