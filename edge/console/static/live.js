// Keeps the page true. It asks the station for itself again and again, and hides when there is no answer.

import { keepDraft } from "./dialogs.js";
import { patch, remember } from "./patch.js";

const SILENCE_MS = 2000; // after a question; with the wait before it, a page is never more than 3 s old unawares
const GIVE_UP_MS = 10000;
const REST_RATIO = 4; // a page that is costly to make takes at most a fifth of the station's time

let latest = 0; // the number of the question whose answer counts
let nextTimer, silenceTimer;

export const isSilent = () => document.documentElement.classList.contains("silent");

function setSilent(silent) {
  document.documentElement.classList.toggle("silent", silent);
  for (const menu of document.querySelectorAll(".rail, header .tabs")) menu.inert = silent;
}

export function keepLive() {
  remember(document.body);
  document.dispatchEvent(new Event("shown"));
  document.addEventListener("visibilitychange", () => nextTimer && refresh());
  nextTimer = setTimeout(refresh, document.body.dataset.every);
  // Only a trusted address may have a service worker. Elsewhere the browser has a Back button.
  navigator.serviceWorker?.register("/offline.js").catch(() => {});
}

// Until the next refresh, which disregards any answer that is still on its way.
export function pause() {
  latest += 1;
  clearTimeout(nextTimer);
  nextTimer = null;
}

export async function refresh() {
  pause();
  const [question, askedMs] = [latest, performance.now()];
  silenceTimer ??= setTimeout(setSilent, SILENCE_MS, true);
  const answer = await ask().catch(() => null);
  if (question !== latest) return;
  const restMs = answer ? Math.min(REST_RATIO * (performance.now() - askedMs), SILENCE_MS) : 0;
  nextTimer = setTimeout(refresh, Math.max(document.body.dataset.every, restMs));
  if (answer) show(answer);
}

async function ask() {
  const address = document.body.dataset.follows ?? location.href;
  const response = await fetch(address, { headers: { "Pillsight-Refresh": "1" }, signal: AbortSignal.timeout(GIVE_UP_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return page.body.dataset.every ? { response, page } : null;
}

function show({ response, page }) {
  const upgraded = page.querySelector("script").getAttribute("src") !== document.querySelector("script").getAttribute("src");
  clearTimeout(silenceTimer);
  silenceTimer = null;
  if (response.redirected || upgraded) {
    if (document.querySelector("form[aria-busy]")) return; // it may be changing the login, and its answer decides
    pause();
    keepDraft();
    return response.redirected ? location.replace(response.url) : location.reload();
  }
  patch(document.body, page.body);
  document.title = page.title;
  setSilent(false);
  document.dispatchEvent(new Event("shown"));
}
