// A query's conversions to and from the URL fragment, and to a request body.
// Users bookmark the fragment, so its parameter names must not change.

/** @import { Model } from "./model.js" */

/**
 * @typedef {object} Query
 * @property {"subject" | "object"} side The position of the query entity in the predicted fact.
 * @property {string} entity The query entity, or "" for no query.
 * @property {string} relation Like the other `OPTIONAL_FIELDS`, "" if it is not specified.
 * @property {string} time
 * @property {string} within
 * @property {string} new
 * @property {string} candidates
 * @property {boolean} usesLaterFacts Whether the facts at or after `time` count too.
 * @property {string[]} having The concepts of which an answer needs one.
 * @property {string[]} among The entities to which the answers are restricted.
 * @property {string[][]} facts Additional facts, as [subject, relation, object, time].
 * @property {string[]} concepts Additional concepts of the query entity.
 * @property {number} top The number of answers.
 * @property {?string} answer The answer whose evidence is shown.
 */

/** The optional fields that have the same name in the form, the fragment and the request body. */
export const OPTIONAL_FIELDS = Object.freeze(["relation", "time", "within", "new", "candidates"]);

export const DEFAULT_TOP = 10;

const FILTER_LISTS = ["having", "among"];

/**
 * Set the `top` of every fragment that has none, for as long as the tab is open.
 * @param {number} top
 */
export function storePreferredTop(top) {
  sessionStorage.setItem("top", top);
}

/**
 * Parse a URL fragment.
 * @param {string} fragment With its leading "#", or empty.
 * @returns {Query}
 * @throws {Error} A fact is not valid JSON.
 */
export function parseFragment(fragment) {
  const parameters = new URLSearchParams(fragment.slice(1));
  const side = parameters.has("object") ? "object" : "subject";
  return {
    side,
    entity: parameters.get(side) ?? "",
    ...Object.fromEntries(OPTIONAL_FIELDS.map((name) => [name, parameters.get(name) ?? ""])),
    ...Object.fromEntries(FILTER_LISTS.map((name) => [name, parameters.getAll(name)])),
    usesLaterFacts: parameters.get("past_only") === "false",
    facts: parameters.getAll("fact").map(parseFact),
    concepts: parameters.getAll("concept"),
    top: Number(parameters.get("top")) || getPreferredTop(),
    answer: parameters.get("answer"),
  };
}

/**
 * Return the URL fragment of a query, with its leading "#".
 * @param {Partial<Query>} query Only `entity` is required.
 * @returns {string}
 */
export function buildFragment(query) {
  const { side = "subject", entity, facts = [], concepts = [], top = getPreferredTop() } = query;
  const parameters = new URLSearchParams({ [side]: entity });
  for (const name of [...OPTIONAL_FIELDS, "answer"]) {
    if (query[name]) parameters.append(name, query[name]);
  }
  if (query.time && query.usesLaterFacts) parameters.append("past_only", "false");
  for (const name of FILTER_LISTS) {
    for (const label of query[name] ?? []) parameters.append(name, label);
  }
  for (const fact of facts) parameters.append("fact", JSON.stringify(fact));
  for (const concept of concepts) parameters.append("concept", concept);
  if (top !== DEFAULT_TOP) parameters.append("top", top);
  return `#${parameters}`;
}

/**
 * Return whether a query reads only the facts before its time.
 * @param {Model} model
 * @param {Query} query
 * @returns {boolean}
 */
export function isPastOnly(model, query) {
  return query.time !== "" && !query.usesLaterFacts && model.info.abilities.keeps_to_past;
}

/**
 * Return the body of a request to /predict or /evidence.
 * @param {Model} model
 * @param {Query} query
 * @returns {object}
 */
export function buildRequestBody(model, query) {
  const body = { [query.side]: query.entity, top: query.top, past_only: isPastOnly(model, query) };
  for (const name of [...OPTIONAL_FIELDS, ...FILTER_LISTS, "facts"]) {
    if (query[name].length > 0) body[name] = query[name];
  }
  if (query.concepts.length > 0) body.concepts = query.concepts.map((concept) => [query.entity, concept]);
  return body;
}

function getPreferredTop() {
  return Number(sessionStorage.getItem("top")) || DEFAULT_TOP;
}

function parseFact(json) {
  try {
    return [...JSON.parse(json)];
  } catch {
    throw new Error("A fact in the URL is incomplete. Copy the whole URL again.");
  }
}
