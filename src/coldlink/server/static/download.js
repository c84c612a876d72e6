// Saving a table as a file. The server writes the CSV, and escapes any label that a spreadsheet would evaluate.

import { createElement } from "./dom.js";

/** @import { Model } from "./model.js" */

const UTF8_BYTE_ORDER_MARK = "\ufeff"; // Spreadsheets need it to detect the encoding.

/**
 * Render a button that saves the response to a request.
 * @param {Model} model
 * @param {{url: string, body?: object, fileName: string}} request
 * @param {(error: Error) => void} onError
 * @returns {HTMLElement}
 */
export function renderDownloadButton(model, request, onError) {
  const onclick = () => downloadCsv(model, request).catch(onError);
  return createElement("button", { id: "download", onclick }, "Download CSV");
}

async function downloadCsv(model, { url, body, fileName }) {
  const file = new Blob([UTF8_BYTE_ORDER_MARK, await model.fetchBlob(url, body)], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  createElement("a", { href, download: fileName }).click();
  URL.revokeObjectURL(href);
}
