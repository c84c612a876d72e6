// The content of the evidence panel: a graph of the reasons for one answer, and their facts on a timeline.

import { getAnswerLabel } from "./answer-table.js";
import { createElement, renderLabel } from "./dom.js";
import {
  addSideType,
  getFactLabels,
  getOppositeSide,
  getQuerySide,
  loadTitles,
  renderEntity,
  renderFact,
} from "./entities.js";
import { getReasonClass, renderEvidenceGraph } from "./evidence-graph.js";
import { buildFragment, buildRequestBody } from "./query.js";
import { formatTime } from "./time.js";

/** @import { Model } from "./model.js" */
/** @import { Query } from "./query.js" */

/**
 * Fetch the reasons for one answer, and render them. A reason may be of any kind, and may cite no fact.
 * @param {Model} model
 * @param {Query} query
 * @param {object} answer A row of /predict.
 * @returns {Promise<HTMLElement[]>}
 */
export async function loadEvidence(model, query, answer) {
  const body = { ...buildRequestBody(model, query), among: [answer.entity] };
  const { data: reasons } = await model.fetchJson("evidence", body);
  const queryLabel = addSideType(model, query.side, answer[query.side]);
  const answerLabel = getAnswerLabel(model, query, answer);
  const facts = reasons.flatMap((reason) => reason.facts);
  await loadTitles(model, facts.flatMap((fact) => getFactLabels(model, fact)));

  const href = buildFragment({ side: getQuerySide(model, getOppositeSide(query.side)), entity: answer.entity });
  const heading = createElement(
    "div",
    { className: "heading" },
    createElement("h2", {}, "Why ", renderEntity(model, answerLabel), "?"),
    createElement("a", { href }, "Its own links"),
  );
  const toPosition = createTimeScale(facts);
  return [
    heading,
    renderRelationHint(query, answer),
    reasons.length === 0 && createElement("p", {}, "No particular fact or concept points to it."),
    facts.length > 0 && renderEvidenceGraph(model, reasons, queryLabel, answerLabel),
    ...reasons.map((reason, index) => renderReason(model, reason, index, toPosition)),
    facts.length > 0 && renderTimeAxis(formatTime(answer.time), toPosition(0)),
  ].filter(Boolean);
}

// The table's probabilities are not those of the likeliest relation, so it links to a query of its own.
function renderRelationHint(query, { entity, likeliest_relation: relation }) {
  if (relation === null) return null;
  const href = buildFragment({ ...query, relation, answer: String(entity) });
  const link = createElement("a", { href }, renderLabel(relation));
  return createElement("p", { className: "hint relation-hint" }, "If they link, the likeliest relation is ", link, ".");
}

// Return a function from a time offset to a CSS percentage. The range covers all facts and the query, at 0.
function createTimeScale(facts) {
  const offsets = facts.map((fact) => fact.offset);
  const minOffset = Math.min(0, ...offsets);
  const range = Math.max(0, ...offsets) - minOffset;
  return (offset) => `${range > 0 ? (100 * (offset - minOffset)) / range : 100}%`;
}

function renderReason(model, reason, reasonIndex, toPosition) {
  const rows = reason.facts.map((fact) => renderTimelineRow(model, fact, toPosition));
  return createElement(
    "div",
    { className: `reason ${getReasonClass(reasonIndex)}` },
    createElement("h3", {}, reason.words),
    rows.length > 0 && createElement("ul", { className: "timeline" }, rows),
  );
}

function renderTimelineRow(model, fact, toPosition) {
  const time = createElement("small", {}, `${formatTime(fact.time)} · ${formatRelativeTime(fact)}`);
  const track = createElement(
    "span",
    { className: "track" },
    createElement("i", { className: "query-time", style: { left: toPosition(0) } }),
    createElement("i", { className: fact.stored ? "dot" : "dot described", style: { left: toPosition(fact.offset) } }),
  );
  return createElement("li", {}, createElement("span", {}, renderFact(model, fact), time), track);
}

function formatRelativeTime({ offset, distance }) {
  if (!offset) return "at that time";
  return `${distance} ${offset < 0 ? "earlier" : "later"}`;
}

function renderTimeAxis(queryTime, queryPosition) {
  // Translating the label by the same percentage of its own width keeps it inside the axis.
  const style = { left: queryPosition, translate: `-${queryPosition}` };
  return createElement("div", { className: "time-axis" }, createElement("small", { style }, `query: ${queryTime}`));
}
