// One version of the served model. A view sends all its requests through one, so it never mixes two models.

import { checkStatus, parseResponse, sendRequest } from "./api.js";

const VERSION_HEADER = "Coldlink-Model";

/** The server answered a request with another version of the model. */
export class ModelReplacedError extends Error {
  constructor() {
    super("The server's model changes with every request. Try again in a moment.");
  }
}

export class Model {
  /** The titles that have been fetched, by typed label. An entity without a title has null. */
  titles = new Map();

  /**
   * @param {object} info The response of /info.
   * @param {string} version
   */
  constructor(info, version) {
    this.info = info;
    this.version = version;
  }

  /**
   * Return the model that the server has now.
   * @returns {Promise<Model>}
   */
  static async fetchCurrent() {
    const { data, headers } = await parseResponse(await sendRequest("info"));
    return new Model(data, headers.get(VERSION_HEADER));
  }

  /** The graph's relation if it has exactly one, as for a table without a relation column, and otherwise null. */
  get onlyRelation() {
    return this.info.relations === 1 ? this.info.relation_names[0] : null;
  }

  /**
   * Send a request as `sendRequest` does, and return the result of `parseResponse`.
   * @throws {ApiError | ModelReplacedError}
   */
  async fetchJson(url, body) {
    return parseResponse(await this.#sendRequest(url, body));
  }

  /**
   * As `fetchJson`, but return the body as a Blob.
   * @throws {ApiError | ModelReplacedError}
   */
  async fetchBlob(url, body) {
    const response = await this.#sendRequest(url, body);
    await checkStatus(response);
    return response.blob();
  }

  async #sendRequest(url, body) {
    const response = await sendRequest(url, body);
    // A request that is rejected before its route runs has no version.
    if ((response.headers.get(VERSION_HEADER) ?? this.version) !== this.version) throw new ModelReplacedError();
    return response;
  }
}
