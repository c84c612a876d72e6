// Error messages beside the fields of a form.

import { createElement, renderLabel } from "./dom.js";

const ERROR_ID = "field-error";

/**
 * Show a message below a control, in place of any other, and move the focus to the control.
 * @param {HTMLElement} control An input or a select, inside an element of the class `field`.
 * @param {string} message
 * @param {Array<string | number>} [suggestions] Each becomes a button that enters it and submits the form.
 */
export function showFieldError(control, message, suggestions = []) {
  const { form } = control;
  clearFieldErrors(form);
  const buttons = suggestions.map((suggestion) => {
    const onclick = () => submitValue(control, suggestion);
    return createElement("button", { type: "button", className: "chip", onclick }, renderLabel(suggestion));
  });
  const id = `${form.id}-${ERROR_ID}`;
  const error = createElement(
    "div",
    { id, className: ERROR_ID, role: "alert" },
    createElement("p", {}, message),
    buttons.length > 0 && createElement("p", { className: "suggestions" }, "Did you mean ", buttons),
  );
  control.closest(".field").append(error);
  control.ariaInvalid = "true";
  control.setAttribute("aria-describedby", id);
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  error.scrollIntoView({ block: "nearest" });
}

/**
 * Remove the message of `showFieldError`.
 * @param {HTMLFormElement} form
 */
export function clearFieldErrors(form) {
  form.querySelector(`.${ERROR_ID}`)?.remove();
  for (const control of form.querySelectorAll("[aria-invalid]")) {
    control.ariaInvalid = null;
    control.removeAttribute("aria-describedby");
  }
}

function submitValue(control, value) {
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
  control.form.requestSubmit();
}
