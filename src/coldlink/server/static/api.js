// The HTTP client. A request that lacks a valid token waits for the user to enter one, and is then sent again.

import { getToken, hideLogin, promptForToken } from "./login.js";

/** The server's maximum for a `limit`, and for a list of entities. */
export const MAX_ROWS_PER_REQUEST = 10_000;

const HTTP_UNAUTHORIZED = 401;

/** An error response: its HTTP `status`, the invalid `field` or null, and any unknown `value` with `suggestions`. */
export class ApiError extends Error {
  constructor(status, { detail, field, value, suggestions }) {
    super(field ? detail.slice(`${field}: `.length) : detail);
    this.status = status;
    this.field = field;
    this.value = value;
    this.suggestions = suggestions ?? [];
  }
}

/**
 * Return `path` with a query string, which omits the parameters that are "".
 * @param {string} path
 * @param {Record<string, string | number>} parameters
 * @returns {string}
 */
export function buildUrl(path, parameters) {
  return `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== ""))}`;
}

/**
 * Send a request: POST with `body` as JSON, or GET without one.
 * @param {string} url
 * @param {object} [body]
 * @returns {Promise<Response>} A response of any status but 401.
 */
export async function sendRequest(url, body) {
  const request = { headers: { "Content-Type": "application/json" } };
  const token = getToken();
  if (token) request.headers.Authorization = `Bearer ${token}`;
  if (body) {
    request.method = "POST";
    request.body = JSON.stringify(body);
  }
  const response = await fetch(url, request).catch(() => {
    hideLogin();
    throw new Error("The server does not respond. Is coldlink serve still running?");
  });
  // The user may have entered another token during the request.
  const isCurrentToken = token === getToken();
  if (response.status !== HTTP_UNAUTHORIZED) {
    if (isCurrentToken) hideLogin();
    return response;
  }
  if (isCurrentToken) await promptForToken();
  return sendRequest(url, body);
}

/**
 * Throw an `ApiError` if the server rejected the request.
 * @param {Response} response
 */
export async function checkStatus(response) {
  if (response.ok) return;
  const fallback = { detail: `The server answered with the HTTP status ${response.status}.` };
  throw new ApiError(response.status, await response.json().catch(() => fallback));
}

/**
 * Return a response's parsed body, its warnings, the number of items on all pages of a list, and its headers.
 * @param {Response} response
 * @returns {Promise<{data: any, warnings: string[], totalCount: number, headers: Headers}>}
 * @throws {ApiError} The server rejected the request.
 */
export async function parseResponse(response) {
  await checkStatus(response);
  const { headers } = response;
  const warnings = JSON.parse(headers.get("Coldlink-Notes") ?? "[]");
  const totalCount = Number(headers.get("Coldlink-Total-Count"));
  return { data: JSON.parse(await response.text(), preserveLargeInteger), warnings, totalCount, headers };
}

// A JSON reviver. An integer id that a JavaScript number would round is kept as a string.
function preserveLargeInteger(_key, value, context) {
  const isUnsafeInteger = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isUnsafeInteger && context ? context.source : value;
}
