// Entities and facts as they are displayed: with a title beside the id, and with a type in a two-sided graph.

import { MAX_ROWS_PER_REQUEST } from "./api.js";
import { createElement, renderLabel } from "./dom.js";

/** @import { Model } from "./model.js" */
/** @typedef {"subject" | "object"} Side */
/** @typedef {{subject: string | number, relation: ?string, object: string | number}} Fact */

export const SIDES = Object.freeze(["subject", "object"]);

/**
 * Return the other end of a fact.
 * @param {Side} side
 * @returns {Side}
 */
export function getOppositeSide(side) {
  return side === "subject" ? "object" : "subject";
}

/**
 * Return the side from which to query an entity that is at `side` of a fact.
 * @param {Model} model
 * @param {Side} side
 * @returns {Side} `side` in a two-sided graph, and otherwise "subject".
 */
export function getQuerySide(model, side) {
  return model.info.side_types ? side : "subject";
}

/**
 * Return the noun for the entities of a side, such as "Subject" or "Customer".
 * @param {Model} model
 * @param {Side} side
 * @returns {string}
 */
export function getSideName(model, side) {
  const name = model.info.side_types?.[side] ?? side;
  return name[0].toUpperCase() + name.slice(1);
}

/**
 * Return a label that identifies an entity without its side: `user:7` in a two-sided graph.
 * @param {Model} model
 * @param {Side} side
 * @param {string | number} entity
 * @returns {string}
 */
export function addSideType(model, side, entity) {
  const prefix = getTypePrefix(model, side);
  return String(entity).startsWith(prefix) ? String(entity) : prefix + entity;
}

/**
 * Split a label of `addSideType`.
 * @param {Model} model
 * @param {string} label
 * @returns {{side: ?Side, name: string}} `side` is null if the label has no type.
 */
export function splitSideType(model, label) {
  const side = model.info.side_types && SIDES.find((candidate) => label.startsWith(getTypePrefix(model, candidate)));
  return side ? { side, name: label.slice(getTypePrefix(model, side).length) } : { side: null, name: label };
}

/**
 * Return the labels of a fact's subject and object, as `addSideType` does.
 * @param {Model} model
 * @param {Fact} fact
 * @returns {string[]}
 */
export function getFactLabels(model, fact) {
  return SIDES.map((side) => addSideType(model, side, fact[side]));
}

/**
 * Fetch the titles that `formatEntity` and `renderEntity` show.
 * @param {Model} model
 * @param {string[]} labels Results of `addSideType`.
 */
export async function loadTitles(model, labels) {
  const missingLabels = [...new Set(labels)].filter((label) => !model.titles.has(label));
  while (model.info.has_titles && missingLabels.length > 0) {
    const entities = missingLabels.splice(0, MAX_ROWS_PER_REQUEST);
    const { data } = await model.fetchJson("titles", { entities });
    for (const label of entities) model.titles.set(label, Object.hasOwn(data, label) ? data[label] : null);
  }
}

/**
 * Return an entity's title, or else its name. A numeric id follows its type, as in "user 7".
 * @param {Model} model
 * @param {string} label A result of `addSideType`.
 * @returns {string}
 */
export function formatEntity(model, label) {
  const { side, name } = splitSideType(model, label);
  return model.titles.get(label) ?? (side && /^\d+$/.test(name) ? `${model.info.side_types[side]} ${name}` : name);
}

/**
 * Render the text of `formatEntity`, and the id beside a title.
 * @param {Model} model
 * @param {string} label A result of `addSideType`.
 * @returns {HTMLElement}
 */
export function renderEntity(model, label) {
  const text = renderLabel(formatEntity(model, label));
  if (!model.titles.get(label)) return text;
  const id = createElement("span", { className: "entity-id" }, renderLabel(splitSideType(model, label).name));
  return createElement("span", {}, text, " ", id);
}

/**
 * Render a fact without its time. One whose `stored` is false is tagged as described.
 * @param {Model} model
 * @param {Fact & {stored?: boolean}} fact
 * @returns {HTMLElement}
 */
export function renderFact(model, fact) {
  const [subject, object] = getFactLabels(model, fact).map((label) => renderEntity(model, label));
  const relation = createElement("em", {}, renderLabel(fact.relation));
  const tag = fact.stored === false && [" ", createElement("span", { className: "chip described" }, "described")];
  return createElement("span", {}, subject, " ", relation, " ", object, tag);
}

function getTypePrefix(model, side) {
  return model.info.side_types ? `${model.info.side_types[side]}:` : "";
}
