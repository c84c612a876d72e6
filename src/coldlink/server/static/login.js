// The token prompt. The token is kept in sessionStorage, so it lasts as long as the tab and never enters the URL.

import { getElement } from "./dom.js";
import { clearFieldErrors, showFieldError } from "./field-errors.js";

const dialog = getElement("login");
const form = getElement("login-form");

let pendingPrompt = null; // All rejected requests wait for the same submission.

/**
 * Return the bearer token that the user last entered.
 * @returns {?string}
 */
export function getToken() {
  return sessionStorage.getItem("token");
}

/**
 * Show the prompt, because the server has rejected the current token.
 * @returns {Promise<void>} It resolves when the user submits a token. The prompt stays until `hideLogin`.
 */
export function promptForToken() {
  if (!pendingPrompt) {
    pendingPrompt = Promise.withResolvers();
    const message = dialog.open ? "That is not the token." : "The server no longer accepts your token.";
    if (!dialog.open) dialog.showModal();
    if (getToken() !== null) showFieldError(form.elements.token, message);
    form.elements.token.select();
  }
  return pendingPrompt.promise;
}

/** Close the prompt, unless a request is waiting for it. */
export function hideLogin() {
  if (pendingPrompt || !dialog.open) return;
  dialog.close();
  form.reset();
  clearFieldErrors(form);
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (!pendingPrompt) return;
  // A valid token is printable ASCII, and `fetch` throws on some other characters in a header.
  sessionStorage.setItem("token", form.elements.token.value.trim().replace(/[^!-~]/g, "?"));
  pendingPrompt.resolve();
  pendingPrompt = null;
};
dialog.oncancel = (event) => event.preventDefault(); // For browsers that lack `closedby`.
