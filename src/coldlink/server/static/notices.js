// Messages about the whole page. They overlay it, so they are visible at any scroll position and move nothing.

import { createElement, getElement } from "./dom.js";

/**
 * Show an error that belongs to no field.
 * @param {string} message "" removes it.
 */
export function showPageError(message) {
  getElement("error").textContent = message;
}

/**
 * Show a notice with one button, which also removes it.
 * @param {string} message
 * @param {string} [buttonText]
 * @param {() => void} [onClick]
 */
export function showNotice(message, buttonText = "Close", onClick = () => {}) {
  const onclick = () => {
    clearNotice();
    onClick();
  };
  const button = createElement("button", { onclick }, buttonText);
  getElement("notice").replaceChildren(createElement("p", { className: "warning" }, message, button));
}

/** Remove the notice. */
export function clearNotice() {
  getElement("notice").replaceChildren();
}

/**
 * Tell a screen reader about a change that does not move the focus.
 * @param {string} message
 */
export function announce(message) {
  getElement("announcement").textContent = message;
}
