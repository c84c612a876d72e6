// Selecting an answer. Its evidence stays in view without scrolling: beside the table, or on a narrow page over it.

import { getAnswerLabel } from "./answer-table.js";
import { createElement } from "./dom.js";
import { formatEntity } from "./entities.js";
import { loadEvidence } from "./evidence.js";
import { announce } from "./notices.js";
import { replaceFragment } from "./positions.js";
import { buildFragment } from "./query.js";

/** @import { Model } from "./model.js" */
/** @import { Query } from "./query.js" */

/**
 * Return a panel with the evidence for `query.answer`, or else the top answer. A click on a row replaces it.
 * @param {Model} model
 * @param {Query} query
 * @param {object[]} answers The rows of /predict.
 * @param {HTMLTableElement} table The result of `renderAnswerTable`.
 * @param {(error: Error) => void} onError Receives the errors of later selections.
 * @returns {Promise<HTMLElement>}
 */
export async function loadEvidencePanel(model, query, answers, table, onError) {
  const rows = [...table.tBodies[0].rows];
  const panel = createElement("section", { id: "evidence", className: "card", ariaLabel: "Evidence", tabIndex: -1 });
  const closeButton = createElement("button", { className: "close", ariaLabel: "Close the evidence" }, "×");
  const isOverlay = () => getComputedStyle(panel).position === "fixed";
  let selectedIndex;

  // Return whether the answer is still the selected one after its request.
  async function selectAnswer(index) {
    selectedIndex = index;
    const content = await loadEvidence(model, query, answers[index]);
    if (selectedIndex !== index) return false;
    for (const [rowIndex, row] of rows.entries()) row.ariaCurrent = rowIndex === index ? "true" : null;
    // A page that became shorter could scroll.
    const container = panel.parentElement;
    if (container) container.style.minHeight = `${container.offsetHeight}px`;
    panel.replaceChildren(closeButton, ...content);
    panel.scrollTop = 0;
    return true;
  }

  async function openAnswer(index) {
    replaceFragment(buildFragment({ ...query, answer: String(answers[index].entity) }));
    if (!(await selectAnswer(index))) return;
    panel.classList.add("open");
    const name = formatEntity(model, getAnswerLabel(model, query, answers[index]));
    if (isOverlay()) panel.focus({ preventScroll: true });
    else announce(`The evidence for ${name} follows the table.`);
  }

  function closeOverlay() {
    panel.classList.remove("open");
    rows[selectedIndex].querySelector("button").focus({ preventScroll: true });
  }

  for (const [index, row] of rows.entries()) row.onclick = () => openAnswer(index).catch(onError);
  closeButton.onclick = closeOverlay;
  panel.onkeydown = ({ key }) => {
    if (key === "Escape") closeOverlay();
  };
  await selectAnswer(Math.max(0, answers.findIndex((answer) => String(answer.entity) === query.answer)));
  return panel;
}
