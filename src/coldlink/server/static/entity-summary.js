// What the graph and the query say about the query entity: its facts and its concepts.

import { buildUrl, MAX_ROWS_PER_REQUEST } from "./api.js";
import { createElement, renderConcepts } from "./dom.js";
import { addSideType, getFactLabels, loadTitles, renderEntity, renderFact, splitSideType } from "./entities.js";
import { formatCount } from "./format.js";
import { buildFragment } from "./query.js";
import { searchEntities } from "./suggestions.js";
import { formatTime, formatTimeInput } from "./time.js";

/** @import { Model } from "./model.js" */
/** @import { Query } from "./query.js" */

const INITIAL_FACT_COUNT = 100;
const MAX_SIMILAR_ENTITIES = 5;
const HTTP_NOT_FOUND = 404;

/**
 * Fetch and render the summary. For an entity that the graph lacks, it links to the entities with similar names.
 * @param {Model} model
 * @param {Query} query
 * @param {(error: Error) => void} onError Receives the errors of later user actions.
 * @returns {Promise<HTMLElement>}
 */
export async function loadEntitySummary(model, query, onError) {
  const describedFacts = query.facts.map(([subject, relation, object, time]) => {
    return { subject, relation, object, time: formatTimeInput(time), stored: false };
  });
  const label = addSideType(model, query.side, query.entity);
  const summary = await fetchEntity(model, label, INITIAL_FACT_COUNT);
  const similarEntities = !summary && (await loadSimilarEntities(model, query));
  const { facts: factCount = 0, concepts = [], latest_facts: latestFacts = [] } = summary ?? {};

  const factList = createElement("ul", { className: "fact-list", tabIndex: 0, ariaLabel: "Facts, latest first" });
  async function listFacts(storedFacts) {
    const facts = [...describedFacts, ...storedFacts.map((fact) => ({ ...fact, time: formatTime(fact.time) }))];
    await loadTitles(model, facts.flatMap((fact) => getFactLabels(model, fact)));
    factList.replaceChildren(...facts.map((fact) => renderFactItem(model, fact)));
  }
  async function listAllFacts({ currentTarget: button }) {
    await listFacts((await fetchEntity(model, label, MAX_ROWS_PER_REQUEST)).latest_facts);
    factList.focus({ preventScroll: true });
    button.remove();
  }
  await listFacts(latestFacts);

  let countText = factCount > 0 ? `${formatCount(factCount, "fact")} held` : "New: no fact held";
  if (describedFacts.length > 0) countText += `, and ${describedFacts.length} described`;
  const buttonText = factCount > MAX_ROWS_PER_REQUEST
    ? `List the latest ${formatCount(MAX_ROWS_PER_REQUEST, "fact")}`
    : `List all ${formatCount(factCount, "fact")}`;
  const onclick = (event) => listAllFacts(event).catch(onError);
  const listAllButton =
    factCount > INITIAL_FACT_COUNT && createElement("button", { className: "link", onclick }, buttonText);
  const facts = factList.childElementCount > 0
    ? createElement("details", {}, createElement("summary", {}, countText), factList, listAllButton)
    : createElement("p", {}, countText);
  const describedConcepts = [...new Set(query.concepts).difference(new Set(concepts))];
  const chips = renderConcepts(concepts, describedConcepts);
  return createElement("div", { className: "entity-summary" }, facts, chips, similarEntities);
}

// Return the response of /entity, or null if the graph lacks the entity, which is valid in a query.
async function fetchEntity(model, name, limit) {
  try {
    return (await model.fetchJson(buildUrl("entity", { name, limit }))).data;
  } catch (error) {
    if (error.status !== HTTP_NOT_FOUND) throw error;
    return null;
  }
}

async function loadSimilarEntities(model, query) {
  // A name that the user has described is not a misspelling.
  if (query.facts.length > 0 || query.concepts.length > 0) return null;
  const labels = (await searchEntities(model, query.entity)).slice(0, MAX_SIMILAR_ENTITIES).map((row) => row.label);
  await loadTitles(model, labels);
  const links = labels.map((label) => {
    const { side, name } = splitSideType(model, label);
    const href = buildFragment({ ...query, side: side ?? query.side, entity: name, answer: null });
    return createElement("a", { href, className: "chip" }, renderEntity(model, label));
  });
  const message = "This name is unknown, so the answers are those for any newcomer. ";
  const advice = links.length > 0 ? ["Did you mean ", ...links] : "Describe it to get its own.";
  return createElement("p", { className: "warning suggestions" }, message, advice);
}

function renderFactItem(model, fact) {
  return createElement("li", {}, createElement("span", { className: "hint" }, fact.time), " ", renderFact(model, fact));
}
