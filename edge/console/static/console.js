// What a page does. The templates ask for it with data- attributes.

import { keepLive, refresh, showLocalTimes } from "./live.js";
import "./keyboard.js";

const MESSAGE_MS = 4000;
const SECOND_TAP_MS = 600; // a tap or key this soon after a pouch appears was meant for the one before

const toast = document.getElementById("toast");
let toastTimer;

function tell(message, isError = false) {
  clearTimeout(toastTimer);
  toast.textContent = message;
  toast.className = isError ? "bad" : "";
  if (!isError) toastTimer = setTimeout(() => (toast.textContent = ""), MESSAGE_MS);
}

// A file is the whole body, and the other fields go in the query.
async function send(form, submitter) {
  const fields = new FormData(form, submitter);
  const chooser = form.querySelector("[type=file]");
  const file = chooser?.files[0];
  if (file) {
    const limit = Number(chooser.dataset.limit);
    if (file.size > limit) throw new Error(`${file.name} is over the limit of ${limit / 2 ** 20} MiB. Check that it is the right file.`);
    fields.set("file", file.name);
  }
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const query = new URLSearchParams(fields);
  let response, answer;
  try {
    response = await fetch(file ? `${action}?${query}` : action, { method: "POST", body: file ?? query });
    answer = await response.json();
  } catch {
    throw new Error("The station did not answer, so this may not have been done. Check before you try again.");
  }
  if (response.status === 401 && action !== "/api/login") location.reload();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const complaint = form.querySelector(".error");
  complaint?.replaceChildren();
  try {
    const answer = await send(form, event.submitter);
    if (!("stay" in form.dataset)) {
      sessionStorage.message = answer.message;
      const next = answer.next ?? form.dataset.next;
      return next ? location.replace(next) : location.reload();
    }
    form.closest("dialog")?.close();
    tell(answer.message);
    refresh();
  } catch (error) {
    if (complaint?.isConnected) complaint.textContent = error.message;
    else tell(error.message, true);
    for (const secret of form.querySelectorAll("[type=password]")) secret.value = "";
  }
  form.ariaBusy = null;
});

const onClick = {
  "[data-open]": (button) => {
    document.getElementById(button.dataset.open).showModal();
    document.activeElement.select?.(); // so that typing replaces a suggested value
  },
  "[data-close]": (button) => button.closest("dialog").close(),
  "[data-fill]": (button) => (button.form.elements[button.dataset.fill].value = button.value),
  "[data-zoom]": (picture) => picture.classList.toggle("zoomed"),
  "[data-marks]": (button) => {
    const picture = button.closest("figure").querySelector("img");
    const address = new URL(picture.src);
    const hide = button.ariaPressed === "false";
    address.searchParams.set("marks", !hide);
    picture.src = address;
    button.ariaPressed = hide;
    button.textContent = hide ? "Show marks" : "Hide marks";
  },
  "#toast": () => tell(""),
};

document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(onClick)) {
    const target = event.target.closest(selector);
    if (target) act(target);
  }
});

// A barcode reader types too, but faster than a finger: a key counts only if it stands alone.
const ALONE_MS = 80;
let keyTimer;
let lastKeyMs = -Infinity;
document.addEventListener("keydown", (event) => {
  if (event.key.length > 1) return;
  const hurried = event.timeStamp - lastKeyMs < ALONE_MS;
  lastKeyMs = event.timeStamp;
  clearTimeout(keyTimer);
  if (hurried || event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const control = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]:not(:disabled)`);
  keyTimer = setTimeout(() => control?.click(), ALONE_MS);
});

// Nothing is decided before it can have been seen.
async function armDecisions() {
  await document.querySelector(".found img")?.decode().catch(() => {});
  await new Promise((resolve) => setTimeout(resolve, SECOND_TAP_MS));
  for (const button of document.querySelectorAll("[data-deliberate] button:not([hidden])")) button.disabled = false;
}

for (const picture of document.querySelectorAll("img[data-optional]")) {
  picture.addEventListener("error", () => picture.remove());
  if (picture.complete && picture.currentSrc && !picture.naturalWidth) picture.remove();
}
document.querySelector(".film [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
tell(sessionStorage.message ?? "");
sessionStorage.removeItem("message");
keepLive();
showLocalTimes(document);
armDecisions();
