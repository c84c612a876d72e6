// DOM construction. Strings become text nodes, so a label is never parsed as markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * Return the element of index.html that has this id.
 * @param {string} id
 * @returns {HTMLElement}
 */
export function getElement(id) {
  return document.getElementById(id);
}

/**
 * Create an HTML element.
 * @param {string} tag
 * @param {object} [properties] DOM properties. `style` is an object of CSS properties.
 * @param {...any} children Nodes, text, or arrays of those. Falsy values other than 0 are skipped.
 * @returns {HTMLElement}
 */
export function createElement(tag, { style = {}, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/**
 * Create an SVG element.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...Node} children
 * @returns {SVGElement}
 */
export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * Create a text input.
 * @param {object} properties DOM properties.
 * @param {?string} [datalistId] The datalist of its suggestions.
 * @returns {HTMLInputElement}
 */
export function createInput(properties, datalistId) {
  const input = createElement("input", properties);
  if (datalistId) input.setAttribute("list", datalistId); // The `list` property is read-only.
  return input;
}

/**
 * Replace the suggestions of a datalist.
 * @param {string} datalistId
 * @param {Array<{value: string | number, label?: string}>} options A `label` is shown beside its value.
 */
export function setSuggestions(datalistId, options) {
  getElement(datalistId).replaceChildren(...options.map((option) => createElement("option", option)));
}

/**
 * Render a label in isolation: it keeps its own writing direction, and cannot reorder the text around it.
 * @param {string | number} label
 * @returns {HTMLElement}
 */
export function renderLabel(label) {
  return createElement("bdi", {}, String(label));
}

/**
 * Render concepts as a list of chips.
 * @param {string[]} concepts
 * @param {string[]} [describedConcepts] Those that only the query gives, which are tagged.
 * @returns {HTMLElement | null} Null if there are none.
 */
export function renderConcepts(concepts, describedConcepts = []) {
  const items = [
    ...concepts.map((concept) => createElement("li", { className: "chip" }, renderLabel(concept))),
    ...describedConcepts.map((concept) =>
      createElement("li", { className: "chip described" }, renderLabel(concept), " (described)"),
    ),
  ];
  return items.length > 0 ? createElement("ul", { className: "chips", ariaLabel: "Concepts" }, items) : null;
}

/**
 * Render the heading of a view, which takes the focus after a navigation.
 * @param {...any} children As for `createElement`.
 * @returns {HTMLElement}
 */
export function renderViewHeading(...children) {
  return createElement("h1", { tabIndex: -1 }, ...children);
}
