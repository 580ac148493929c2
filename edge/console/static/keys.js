// Keys that are pressed with no field in focus: a shortcut, a barcode reader, or a note typed beside its box.

import { isSilent } from "./live.js";

const READER_MS = 80; // a barcode reader's keys come closer together than this, and a finger's do not
const TYPING_MS = 1000; // keys that come closer together than this are a text, not shortcuts

let typed = "";
let lastKeyMs = -Infinity;
let timer;

const isShortcut = (keys) => new Set(keys).size === 1; // one key, perhaps several times
const inView = (selector) => (document.querySelector("dialog[open]") ?? document).querySelector(selector);

function scan(code) {
  const field = inView("input[data-scan]");
  if (!field) return;
  field.value = code;
  field.form.requestSubmit();
}

// A key only selects a decision, which Enter then makes. So no text, however slowly it is typed, decides anything.
function pressShortcut(key) {
  const control = inView(`[data-key="${CSS.escape(key.toLowerCase())}"]:not(:disabled)`);
  if (control?.matches("[data-deliberate] button")) control.focus();
  else control?.click();
}

function continueInNote(text) {
  const note = inView("[data-deliberate] input:not([type])");
  if (!note) return;
  note.value += text;
  note.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (target.matches("[data-deliberate] input") && ["Enter", "Escape"].includes(key)) {
    event.preventDefault();
    return target.blur();
  }
  if (target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey || isSilent()) return;
  const sinceMs = event.timeStamp - lastKeyMs;
  if (["Enter", "Tab"].includes(key) && sinceMs < (isShortcut(typed) ? READER_MS : TYPING_MS)) {
    event.preventDefault(); // a reader ends with one of these, which must not press the button in focus
    clearTimeout(timer);
    lastKeyMs = -Infinity;
    return scan(typed);
  }
  if (key === "Enter") lastKeyMs = -Infinity;
  if (key.length > 1 || event.repeat || (key === " " && sinceMs > TYPING_MS)) return;
  event.preventDefault();
  clearTimeout(timer);
  if (target.matches("[data-deliberate] button")) target.blur();
  typed = (sinceMs < TYPING_MS ? typed : "") + key;
  lastKeyMs = event.timeStamp;
  if (sinceMs >= READER_MS) timer = setTimeout(() => (isShortcut(typed) ? pressShortcut(key) : continueInNote(typed)), READER_MS);
});
