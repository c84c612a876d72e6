// A node-link diagram of the reasons for one answer. Coordinates are percentages of the diagram's size.
// The first row has the query entity on the left and the answer on the right. Each later row has one context
// entity: another entity of the reasons' facts.

import { createElement, createSvgElement, renderLabel } from "./dom.js";
import { formatEntity, getFactLabels } from "./entities.js";

/** @import { Model } from "./model.js" */

const MAX_CONTEXT_NODES = 5;
const REASON_COLOR_COUNT = 3;
const QUERY_X = 14;
const CONTEXT_X = 50;
const ANSWER_X = 86;
const ROW_HEIGHT_REM = 3.2;
const MIN_HEIGHT_REM = 4.5;
// These kinds of reason describe the answer alone, so their facts imply no affinity with the query entity.
const KINDS_WITHOUT_AFFINITY = ["activity", "traits", "same_age"];

/**
 * Return the CSS class that gives a reason its color.
 * @param {number} reasonIndex
 * @returns {string}
 */
export function getReasonClass(reasonIndex) {
  return `reason-${reasonIndex % REASON_COLOR_COUNT}`;
}

/**
 * Render the diagram and its legend.
 * @param {Model} model
 * @param {object[]} reasons The response of /evidence.
 * @param {string} queryEntity Like `answerEntity`, a result of `addSideType`.
 * @param {string} answerEntity
 * @returns {HTMLElement}
 */
export function renderEvidenceGraph(model, reasons, queryEntity, answerEntity) {
  const factEdges = reasons.flatMap(({ facts, kind }, reasonIndex) =>
    facts.map((fact) => ({
      kind,
      isDescribed: !fact.stored,
      className: `fact ${getReasonClass(reasonIndex)}${fact.stored ? "" : " described"}`,
      endpoints: getFactLabels(model, fact),
    })),
  );
  const contextEntities = [...new Set(factEdges.flatMap((edge) => edge.endpoints))]
    .filter((entity) => entity !== queryEntity && entity !== answerEntity)
    .slice(0, MAX_CONTEXT_NODES);
  const rowCount = contextEntities.length + 1;
  const rowHeight = 100 / rowCount;
  const nodes = computeLayout(queryEntity, answerEntity, contextEntities, rowHeight);

  const visibleEdges = factEdges.filter((edge) => edge.endpoints.every((entity) => nodes.has(entity)));
  const affinityEdges = visibleEdges.filter((edge) => !KINDS_WITHOUT_AFFINITY.includes(edge.kind));
  const relatedEntities = contextEntities.filter((entity) =>
    affinityEdges.some((edge) => edge.endpoints.includes(entity)),
  );
  const paths = [
    ...relatedEntities.map((entity) => renderEdge(nodes, [queryEntity, entity], "affinity")),
    renderEdge(nodes, [queryEntity, answerEntity], "predicted"),
    // In reverse order, so that the strongest reason is painted on top.
    ...visibleEdges.toReversed().map((edge) => renderEdge(nodes, edge.endpoints, edge.className, rowHeight / 2)),
  ];

  const height = `${Math.max(MIN_HEIGHT_REM, ROW_HEIGHT_REM * rowCount)}rem`;
  const diagram = createElement(
    "div",
    { className: "graph", role: "img", ariaLabel: "The facts below, as a graph", style: { height } },
    createSvgElement("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, ...paths),
    [...nodes].map(([entity, node]) => renderNode(formatEntity(model, entity), node)),
  );
  const legend = renderLegend(visibleEdges.some((edge) => edge.isDescribed), relatedEntities.length > 0);
  return createElement("figure", {}, diagram, legend);
}

// Return a map from each entity to its node: `x`, `y` and the CSS class `role`.
function computeLayout(queryEntity, answerEntity, contextEntities, rowHeight) {
  const getRowCenter = (rowIndex) => (rowIndex + 0.5) * rowHeight;
  return new Map([
    [queryEntity, { x: QUERY_X, y: getRowCenter(0), role: "query-entity" }],
    [answerEntity, { x: ANSWER_X, y: getRowCenter(0), role: "answer" }],
    ...contextEntities.map((entity, index) => [entity, { x: CONTEXT_X, y: getRowCenter(index + 1), role: "context" }]),
  ]);
}

// Render a quadratic Bézier curve. Within a row, its control point lies `bend` below the midpoint.
function renderEdge(nodes, endpoints, className, bend = 0) {
  const [upper, lower] = endpoints.map((entity) => nodes.get(entity)).sort((a, b) => a.y - b.y);
  const control = upper.y === lower.y
    ? { x: (upper.x + lower.x) / 2, y: upper.y + bend }
    : { x: upper.x, y: lower.y };
  const d = `M${upper.x} ${upper.y} Q${control.x} ${control.y} ${lower.x} ${lower.y}`;
  return createSvgElement("path", { d, class: className });
}

function renderNode(text, { x, y, role }) {
  const style = { left: `${x}%`, top: `${y}%` };
  return createElement("span", { className: `node ${role}`, title: text, style }, renderLabel(text));
}

function renderLegend(hasDescribedEdges, hasAffinityEdges) {
  const renderItem = (edgeType, text) => createElement("span", { className: `legend-item ${edgeType}` }, text);
  return createElement(
    "figcaption",
    {},
    renderItem("predicted", "predicted"),
    renderItem("fact", "fact"),
    hasDescribedEdges && renderItem("described", "described"),
    hasAffinityEdges && renderItem("affinity", "close to the query entity"),
  );
}
