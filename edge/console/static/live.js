// Keeps each [data-live] region up to date. When the one with [data-pulse] gets no answer, the page says so.

const EVERY_MS = 500;
const SILENCE_MS = 3000;

const shown = new Map(); // each element's markup as the station sent it, by id
const wakers = new Map();
let heardMs = performance.now();

export function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString("sv"); // year first, and 24 hours
  }
}

export function refresh() {
  for (const wake of wakers.values()) wake();
}

export function keepLive() {
  for (const region of document.querySelectorAll("[data-live]")) {
    for (const element of region.children) shown.set(element.id, element.outerHTML);
    follow(region);
  }
  setInterval(checkPulse, EVERY_MS);
  document.addEventListener("visibilitychange", () => {
    checkPulse();
    refresh();
  });
}

function checkPulse() {
  const silent = performance.now() - heardMs > SILENCE_MS;
  document.body.classList.toggle("silent", silent);
  if (silent) document.querySelector("[data-live] dialog[open]")?.close();
}

async function follow(region) {
  for (;;) {
    await new Promise((wake) => {
      wakers.set(region, wake);
      setTimeout(wake, region.dataset.every ?? EVERY_MS);
    });
    try {
      await update(region);
    } catch {
      // No answer: the pulse will tell.
    }
  }
}

async function update(region) {
  const response = await fetch(region.dataset.live, { signal: AbortSignal.timeout(2 * SILENCE_MS) });
  if (document.querySelector("form[aria-busy]") && !response.ok) return; // its own answer decides where to go
  if (response.status === 401) return location.reload();
  if (!response.ok) return;
  const fresh = document.createElement("div");
  fresh.innerHTML = await response.text();
  await Promise.all([...fresh.querySelectorAll("img")].map((picture) => picture.decode()));
  for (const element of [...fresh.children]) {
    if (shown.get(element.id) === element.outerHTML) continue; // leave alone what a finger may be on
    shown.set(element.id, element.outerHTML);
    showLocalTimes(element);
    document.getElementById(element.id).replaceWith(element);
  }
  if (document.querySelector("[data-until-waiting]") && region.querySelector("#waiting:not(:empty)")) location.reload();
  if ("pulse" in region.dataset) {
    heardMs = performance.now();
    checkPulse();
  }
}
