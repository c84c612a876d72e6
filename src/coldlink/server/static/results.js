// The results view: a summary of the query entity, the ranked answers, and the selected answer's evidence.

import { getAnswerLabel, renderAnswerTable } from "./answer-table.js";
import { buildUrl } from "./api.js";
import { createElement, renderLabel, renderViewHeading } from "./dom.js";
import { renderDownloadButton } from "./download.js";
import { addSideType, formatEntity, getOppositeSide, loadTitles, renderEntity } from "./entities.js";
import { loadEntitySummary } from "./entity-summary.js";
import { loadEvidencePanel } from "./evidence-panel.js";
import { formatCount } from "./format.js";
import { replaceFragment } from "./positions.js";
import { buildFragment, buildRequestBody, DEFAULT_TOP, isPastOnly, parseFragment, storePreferredTop } from "./query.js";
import { formatTime } from "./time.js";
import { renderWarnings } from "./warnings.js";

/** @import { View, ViewActions } from "./main.js" */
/** @import { Model } from "./model.js" */
/** @import { Query } from "./query.js" */

const EXPANDED_TOP = 50;

/**
 * Fetch the answers to a query, and render the view.
 * @param {Model} model
 * @param {Query} query
 * @param {ViewActions} actions
 * @returns {Promise<View>}
 */
export async function loadResultsView(model, query, actions) {
  // It is sent first and alone, so that an invalid field is reported by /predict, under the form's name for it.
  const response = await model.fetchJson("predict", buildRequestBody(model, query));
  const answers = response.data;
  // The server may have resolved the entity's name to another spelling.
  const label = addSideType(model, query.side, answers[0]?.[query.side] ?? query.entity);
  await loadTitles(model, [label, ...answers.map((answer) => getAnswerLabel(model, query, answer))]);
  const table = answers.length > 0 && renderAnswerTable(model, query, answers);
  const [entitySummary, timeHint, evidencePanel] = await Promise.all([
    loadEntitySummary(model, query, actions.onError),
    query.time && loadTimeHint(model, query),
    table && model.info.abilities.explains && loadEvidencePanel(model, query, answers, table, actions.onError),
  ]);
  const answersCard = createElement(
    "section",
    { className: "card", ariaLabel: "Ranked links" },
    renderFilterHint(query),
    table || createElement("p", {}, "No entity matches. Remove a filter, or choose a later time."),
    table && renderActions(model, query, answers.length, actions),
    table && model.info.abilities.probabilities && renderProbabilityHint(query.within, answers[0].relation === null),
  );
  const content = [
    renderHeading(model, query, label, answers[0]),
    entitySummary,
    timeHint,
    ...renderWarnings(query, response),
    createElement("div", { className: "results" }, answersCard, evidencePanel),
  ];
  return { title: formatEntity(model, label), content };
}

function renderHeading(model, { side, relation }, label, topAnswer) {
  const answerType = model.info.side_types?.[getOppositeSide(side)];
  const renderPlaceholder = (text) => createElement("span", { className: "placeholder" }, text);
  const [subject, object] = side === "subject"
    ? [renderEntity(model, label), renderPlaceholder(answerType ? `which ${answerType}?` : "whom?")]
    : [renderPlaceholder(answerType ? `Which ${answerType}` : "Who"), [renderEntity(model, label), "?"]];
  const relationLabel = createElement("em", {}, renderLabel(relation || "links with"));
  const time = topAnswer && createElement("small", {}, `at ${formatTime(topAnswer.time)}`);
  return renderViewHeading(subject, " ", relationLabel, " ", object, " ", time);
}

// Say whether the facts at or after the query's time count. Return null if there can be none.
async function loadTimeHint(model, query) {
  const { data } = await model.fetchJson(buildUrl("time", { time: query.time }));
  const pastOnly = isPastOnly(model, query);
  if (data.later_facts === 0) {
    if (!pastOnly || query.facts.length === 0) return null;
    return createElement("p", { className: "hint" }, "Only described facts before that time count.");
  }
  const laterFacts = `${formatCount(data.later_facts, "fact")} from that time on`;
  const describedFacts = query.facts.length > 0 ? ", and any described fact from then on" : "";
  const [summary, detail] = pastOnly
    ? ["Answered from the past.", `The query hides ${laterFacts}${describedFacts}.`]
    : ["Answered with hindsight.", `The query also reads ${laterFacts}.`];
  const href = buildFragment({ ...query, usesLaterFacts: pastOnly });
  const alternative = model.info.abilities.keeps_to_past
    ? createElement("a", { href }, pastOnly ? "Use later facts too" : "Use only the past")
    : "This model cannot hide them.";
  return createElement("p", { className: "time-hint" }, createElement("b", {}, summary), ` ${detail} `, alternative);
}

// The form's filters may be collapsed or out of view, so the table repeats them.
function renderFilterHint(query) {
  const conditions = [
    { pair: "never linked before", relation: "new for this relation" }[query.new],
    { unseen: "unseen", all: "seen and unseen" }[query.candidates],
    query.having.length > 0 && `concept ${query.having.join(" or ")}`,
    query.among.length > 0 && `among ${formatCount(query.among.length, "name")}`,
  ].filter(Boolean);
  return conditions.length > 0 && createElement("p", { className: "hint" }, `Filters: ${conditions.join(" · ")}`);
}

function renderActions(model, query, answerCount, { onError, reloadView }) {
  const request = { url: "predict?format=csv", body: buildRequestBody(model, query), fileName: "links.csv" };
  const otherTop = query.top < EXPANDED_TOP ? EXPANDED_TOP : DEFAULT_TOP;
  const changesAnswers = otherTop > query.top ? answerCount === query.top : answerCount > otherTop;
  const onclick = () => {
    storePreferredTop(otherTop);
    replaceFragment(buildFragment({ ...parseFragment(location.hash), top: otherTop }));
    reloadView();
  };
  return createElement(
    "p",
    { className: "actions" },
    renderDownloadButton(model, request, onError),
    changesAnswers && createElement("button", { id: "top", className: "link", onclick }, `Show the top ${otherTop}`),
  );
}

function renderProbabilityHint(within, isAnyRelation) {
  const subject = isAnyRelation ? "a link of any relation" : "such a fact";
  const probabilityHint = `Probability says whom ${subject} would go to, if there is one.`;
  const windowHint = within
    ? `"Within ${within}" is the chance that it happens at all.`
    : "For the chance that it happens at all, fill in Within.";
  return createElement("p", { className: "hint" }, `${probabilityHint} ${windowHint}`);
}
