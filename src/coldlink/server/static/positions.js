// The scroll position and the focused link of each history entry. The browser would restore a position before
// the entry's view is loaded, so it is done here.

let displayedEntryId = null;

/** Store the position of the displayed view, which is about to be replaced. */
export function savePosition() {
  if (displayedEntryId === null) return;
  const href = document.activeElement?.closest("main a")?.getAttribute("href");
  sessionStorage.setItem(`position:${displayedEntryId}`, JSON.stringify({ top: scrollY, href }));
}

/**
 * Record that the view of the current history entry is displayed, and restore its position if it has one.
 * @returns {boolean} Whether the entry has been displayed before.
 */
export function restorePosition() {
  history.scrollRestoration = "manual";
  if (!history.state) history.replaceState({ entryId: `${Date.now()}-${Math.random()}` }, "");
  displayedEntryId = history.state.entryId;
  const position = JSON.parse(sessionStorage.getItem(`position:${displayedEntryId}`));
  if (!position) return false;
  const link = [...document.querySelectorAll("main a")].find((anchor) => anchor.getAttribute("href") === position.href);
  (link ?? document.querySelector("main h1"))?.focus({ preventScroll: true });
  scrollTo(0, position.top);
  return true;
}

/** Treat the current history entry as a new one, which has no position to restore. */
export function forgetPosition() {
  history.replaceState(null, "");
}

/**
 * Change the URL fragment of the current history entry, without loading a view.
 * @param {string} fragment
 */
export function replaceFragment(fragment) {
  history.replaceState(history.state, "", fragment);
}
