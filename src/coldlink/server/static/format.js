// Numbers as text.

/**
 * Return a count and its noun, such as "1 fact" or "1,200 facts".
 * @param {number} count
 * @param {string} noun
 * @param {string} [plural]
 * @returns {string}
 */
export function formatCount(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

/**
 * Return a probability as a percentage that never rounds to 0% or 100%.
 * @param {number} probability
 * @returns {string}
 */
export function formatPercent(probability) {
  if (probability < 0.00001) return "<0.001%";
  // Among thousands of candidates, even the top answers may be below 0.1%.
  if (probability < 0.001) return `${(100 * probability).toFixed(3)}%`;
  if (probability > 0.999) return ">99.9%";
  return `${(100 * probability).toFixed(1)}%`;
}
