// The entity names that an input suggests while the user types.

import { buildUrl } from "./api.js";
import { setSuggestions } from "./dom.js";
import { addSideType } from "./entities.js";
import { formatCount } from "./format.js";

/** @import { Model } from "./model.js" */

const SEARCH_DEBOUNCE_MS = 120;

let searchTimer;

/**
 * Return the entities that match a text.
 * @param {Model} model
 * @param {string} text
 * @returns {Promise<Array<{label: string, title: ?string, facts: number}>>} `label` is as of `addSideType`.
 */
export async function searchEntities(model, text) {
  const { data: rows } = await model.fetchJson(buildUrl("entities", { search: text }));
  return rows.map(({ entity, side, entity_title: title = null, facts }) => {
    return { label: side ? addSideType(model, side, entity) : String(entity), title, facts };
  });
}

/**
 * Update the suggestions of an input that takes an entity, once the user pauses.
 * @param {Model} model
 * @param {HTMLElement} input Any control of the query form.
 * @param {(error: Error) => void} onError
 */
export function scheduleEntitySearch(model, input, onError) {
  if (input.list?.id !== "entities") return;
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => suggestEntities(model, input).catch(onError), SEARCH_DEBOUNCE_MS);
}

async function suggestEntities(model, input) {
  const text = input.value;
  const matches = await searchEntities(model, text);
  if (input.value !== text) return; // A later search has superseded this one.
  const options = matches.map(({ label, title, facts }) => {
    return { value: label, label: title ?? formatCount(facts, "fact") };
  });
  setSuggestions("entities", options);
}
