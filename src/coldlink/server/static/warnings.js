// The warnings about a query. One about a misspelled name links to the query with each suggested name instead.

import { createElement, renderLabel } from "./dom.js";
import { describeWarning } from "./messages.js";
import { buildFragment } from "./query.js";

/** @import { Query } from "./query.js" */

// The entity summary says this in the page's words.
const UNKNOWN_QUERY_ENTITY = /so it is treated as a new/;
const RESOLVED_NAME = / (?:is|are) read as /;
const SUGGESTION_QUESTION = / Did you mean ['"]/;
const NOUN_BY_FIELD = new Map([
  ["facts", "name in a described fact"],
  ["concepts", "concept"],
  ["among", "name in the filter"],
]);

/**
 * Render the warnings of a response of /predict.
 * @param {Query} query
 * @param {{warnings: string[], headers: Headers}} response
 * @returns {HTMLElement[]}
 */
export function renderWarnings(query, { warnings, headers }) {
  const unknownNames = JSON.parse(headers.get("Coldlink-Names") ?? "[]").filter(
    ({ field, suggestions }) => NOUN_BY_FIELD.has(field) && suggestions.length > 0,
  );
  const isReplaced = (warning) =>
    SUGGESTION_QUESTION.test(warning) && unknownNames.some(({ value }) => warning.includes(value));
  return [
    ...unknownNames.map((unknownName) => renderUnknownName(query, unknownName)),
    ...warnings
      .filter((warning) => !UNKNOWN_QUERY_ENTITY.test(warning) && !isReplaced(warning))
      .map((warning) => createElement("p", { className: getWarningClass(warning) }, describeWarning(warning))),
  ];
}

// A name that the server has resolved needs no action.
function getWarningClass(warning) {
  return RESOLVED_NAME.test(warning) ? "hint" : "warning";
}

function renderUnknownName(query, { field, value, suggestions }) {
  const links = suggestions.map((suggestion) => {
    const replaceName = (item) => (Array.isArray(item) ? item.map(replaceName) : item === value ? suggestion : item);
    const href = buildFragment({ ...query, [field]: replaceName(query[field]) });
    return createElement("a", { href, className: "chip" }, renderLabel(suggestion));
  });
  const message = createElement("span", {}, "'", renderLabel(value), `' is an unknown ${NOUN_BY_FIELD.get(field)}.`);
  return createElement("p", { className: "warning suggestions" }, message, " Did you mean ", links);
}
