// The entry point. The URL fragment determines the view; the forms and all links only change the fragment.

import { loadAnomaliesView } from "./anomalies.js";
import { createElement, getElement, renderViewHeading } from "./dom.js";
import { clearFieldErrors } from "./field-errors.js";
import { configureForm, fillForm, queryForm, readForm, showFormError, validateForm } from "./form.js";
import { formatCount } from "./format.js";
import { parseListFragment } from "./list-view.js";
import { describeError } from "./messages.js";
import { Model, ModelReplacedError } from "./model.js";
import { loadNewcomersView } from "./newcomers.js";
import { clearNotice, showNotice, showPageError } from "./notices.js";
import { forgetPosition, restorePosition, savePosition } from "./positions.js";
import { buildFragment, parseFragment } from "./query.js";
import { loadResultsView } from "./results.js";
import { scheduleEntitySearch } from "./suggestions.js";
import { formatTime, setTimeScale } from "./time.js";

/**
 * @typedef {object} View
 * @property {string} title
 * @property {Array<HTMLElement | false | null>} content
 * @property {string} [tabName] The name of the list that it shows, if any.
 * @property {() => void} [showError] Marks its invalid field, once the content is in the document.
 *
 * @typedef {object} ViewActions
 * @property {(error: Error) => void} onError Handles the error of a user action in the view.
 * @property {() => void} reloadView Loads the view again, and keeps the form and the scroll position.
 */

const LIST_LOADERS = new Map([
  ["newcomers", loadNewcomersView],
  ["anomalies", loadAnomaliesView],
]);
const VIEW_ACTIONS = { onError: handleActionError, reloadView };
const MODEL_POLL_INTERVAL_MS = 30_000;
const MAX_LOAD_ATTEMPTS = 3;

let model = null; // The latest version that the server has reported.
let displayedVersion = null;
let latestUpdateId = 0;

// Fetch the server's model, and show its counts and labels if it is another version.
async function refreshModel() {
  const currentModel = await Model.fetchCurrent();
  if (currentModel.version === model?.version) return;
  model = currentModel;
  const { facts, entities, now, time_scale: timeScale, abilities } = model.info;
  setTimeScale(timeScale);
  const counts = [formatCount(facts, "fact"), formatCount(entities, "entity", "entities")];
  getElement("summary").textContent = [...counts, `up to ${formatTime(now)}`].join(" · ");
  getElement("anomalies-tab").hidden = !(abilities.probabilities && abilities.keeps_to_past);
  configureForm(model);
  getElement("layout").hidden = false;
}

// Results that the user may be reading are not replaced unasked.
async function checkModelVersion() {
  if (document.hidden || !model) return;
  await refreshModel().catch(() => {}); // The next user action reports an unreachable server.
  if (displayedVersion !== null && model.version !== displayedVersion && !getElement("main").ariaBusy) {
    showNotice("The model was replaced. The results on this page are from the previous one.", "Update", reloadView);
  }
}

function handleActionError(error) {
  if (error instanceof ModelReplacedError) reloadView();
  else showPageError(describeError(error, model));
}

function reloadView() {
  return updateView({ isInPlace: true });
}

// Return the view of the URL fragment, and the version of the one model that answered all its requests.
async function loadView(shouldFillForm) {
  const fragment = location.hash;
  if (!model) await refreshModel();
  const query = parseFragment(fragment);
  const listState = parseListFragment(fragment);
  if (shouldFillForm) fillForm(model, query.entity ? query : parseFragment(""));
  const loadList = LIST_LOADERS.get(listState.view);
  if (!loadList) throw new Error("The URL names no page of the explorer.");
  for (let attempt = 1; ; attempt++) {
    const { version } = model;
    try {
      const view = query.entity
        ? loadResultsView(model, query, VIEW_ACTIONS)
        : loadList(model, listState, VIEW_ACTIONS);
      return { ...(await view), version };
    } catch (error) {
      if (!(error instanceof ModelReplacedError) || attempt === MAX_LOAD_ATTEMPTS) throw error;
      await refreshModel();
    }
  }
}

function buildErrorView(error) {
  const hint = createElement("p", { className: "hint" });
  function showError() {
    if (model && showFormError(model, error)) hint.textContent = "Correct the marked field, and predict again.";
    else showPageError(describeError(error, model));
  }
  return { title: "No answer", content: [renderViewHeading("No answer"), hint], showError, version: null };
}

async function updateView({ isInPlace = false, moveFocus = false }) {
  const updateId = ++latestUpdateId;
  if (!isInPlace) savePosition();
  getElement("main").ariaBusy = "true";
  const view = await loadView(!isInPlace).catch(buildErrorView);
  if (updateId !== latestUpdateId) return; // A later update has superseded this one.
  const hadFocus = getElement("view").contains(document.activeElement);
  const focusedId = document.activeElement.id;
  const scrollTop = scrollY;
  displayView(view);
  const heading = getElement("view").querySelector("h1");
  if (isInPlace) {
    if (hadFocus) (getElement(focusedId) ?? heading).focus({ preventScroll: true });
    scrollTo(0, scrollTop);
  } else if (!restorePosition() && moveFocus) {
    heading.focus({ preventScroll: true });
    // On a narrow page, the view is below the form.
    const isBelowForm = getElement("main").offsetTop > queryForm.offsetTop && !view.tabName;
    scrollTo(0, 0);
    if (isBelowForm) heading.scrollIntoView();
  }
  view.showError?.();
}

function displayView({ title, content, tabName, version }) {
  clearFieldErrors(queryForm);
  showPageError("");
  clearNotice();
  if (version && displayedVersion && version !== displayedVersion) {
    showNotice("The model was replaced. This page now shows the new one.");
  }
  displayedVersion = version;
  document.title = `${title} · coldlink`;
  for (const name of LIST_LOADERS.keys()) getElement(`${name}-tab`).ariaCurrent = name === tabName ? "page" : null;
  getElement("view").replaceChildren(...content.filter(Boolean));
  getElement("main").ariaBusy = null;
}

function submitQuery(event) {
  event.preventDefault();
  if (!validateForm()) return;
  const fragment = buildFragment(readForm());
  // Assigning an unchanged fragment fires no hashchange event.
  if (fragment === location.hash) {
    forgetPosition();
    updateView({ moveFocus: true });
  } else {
    location.hash = fragment;
  }
}

queryForm.onsubmit = submitQuery;
queryForm.oninput = ({ target }) => scheduleEntitySearch(model, target, checkModelVersion);
window.onhashchange = () => updateView({ moveFocus: true });
window.onpagehide = savePosition;
window.onfocus = checkModelVersion;
setInterval(checkModelVersion, MODEL_POLL_INTERVAL_MS);

updateView({});
