// The server's messages in the page's words. The server writes for programs, which send batches and have read options.

import { formatTime } from "./time.js";

/** @import { Model } from "./model.js" */

const ROW_PREFIX = /^(?:Query \d+:?|\w+, (?:row|item) (\d+):) /;
// A user's value is quoted as in Python. It is matched as a unit, so that its text is never rewritten.
const QUOTED_VALUE = /(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")/g;
const SENTENCE = new RegExp(`(?:${QUOTED_VALUE.source}|[^])+?(?:[.?](?: |$)|$)`, "g");
const PARAMETER_NAME = /\b[a-z]+_[a-z_]+\b|\b[a-z]+=/;
const PROGRAM_REMARK = new RegExp(`${QUOTED_VALUE.source}| \\((?:[a-z]+_[a-z_]+|listing [^)]+)\\)`, "g");
const SUGGESTION_CLAUSE = /; the closest are ['"].*| Did you mean ['"].*/;

/**
 * Return the text of an error: without a row number, advice about parameters, or suggestions that become buttons.
 * @param {{message: string, suggestions?: string[]}} error
 * @param {?Model} model
 * @returns {string}
 */
export function describeError(error, model) {
  let message = error.message.replace(ROW_PREFIX, "");
  if (error.suggestions?.length) message = message.replace(SUGGESTION_CLAUSE, "").replace(/(?<!\.)$/, ".");
  if (model && isTimeError(error)) {
    const value = message.match(QUOTED_VALUE)?.[0] ?? "this";
    return `Cannot read ${value} as a time. Write it like ${formatTime(model.info.now)}.`;
  }
  const [cause = "", ...advice] = message.match(SENTENCE) ?? [];
  const text = [cause, ...advice.filter((sentence) => !PARAMETER_NAME.test(removeValues(sentence)))].join("").trim();
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Return the text of a warning, without a remark in parentheses about a parameter or a page.
 * @param {string} warning
 * @returns {string}
 */
export function describeWarning(warning) {
  return warning
    .replace(PROGRAM_REMARK, (match) => (match.startsWith(" ") ? "" : match))
    .replace(/ entities in among are unknown\.$/, " names in the filter are unknown.");
}

/**
 * Return whether an error is about the format of a time.
 * @param {{message: string}} error
 * @returns {boolean}
 */
export function isTimeError(error) {
  return /unreadable time|time_format/.test(removeValues(error.message));
}

/**
 * Return the index of the row of a list that an error names, or null if it names none.
 * @param {{message: string}} error
 * @returns {?number}
 */
export function getErrorRowIndex(error) {
  const rowIndex = error.message.match(ROW_PREFIX)?.[1];
  return rowIndex === undefined ? null : Number(rowIndex);
}

function removeValues(text) {
  return text.replace(QUOTED_VALUE, "");
}
