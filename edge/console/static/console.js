// What a page does. The templates ask for it with data- attributes.

import { SECOND_TAP_MS, tell } from "./actions.js";
import { openDialog, restoreDraft } from "./dialogs.js";
import { keepLive } from "./live.js";
import "./keyboard.js";
import "./keys.js";

const onClick = {
  "[data-open]": (button) => openDialog(button.dataset.open),
  "[data-close]": (button) => button.closest("dialog").close(),
  "[data-fill]": (button) => (button.form.elements[button.dataset.fill].value = button.value),
  "[data-print]": () => (document.querySelector("iframe")?.contentWindow ?? window).print(),
  "[data-tick]": (button) => {
    const boxes = [...document.getElementsByName(button.dataset.tick)];
    const tick = boxes.some((box) => !box.checked);
    for (const box of boxes) box.checked = tick;
  },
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
  "#message": () => tell(""),
};

// Done once to each such element, whether it came with the page, with a refresh or in a dialog.
const onShown = {
  time: (time) => (time.textContent = new Date(time.dateTime).toLocaleString("sv")), // year first, and 24 hours
  "img[data-optional]": (picture) => {
    picture.addEventListener("error", () => (picture.hidden = true));
    if (picture.complete && picture.currentSrc && !picture.naturalWidth) picture.hidden = true;
  },
  "[data-deliberate] button:disabled:not([hidden])": async (button) => {
    await document.querySelector(".found img")?.decode().catch(() => {}); // nothing is decided before it can be seen
    setTimeout(() => (button.disabled = false), SECOND_TAP_MS);
  },
  ".film [aria-current]": (link) => link.scrollIntoView({ block: "nearest", inline: "center" }),
};

document.addEventListener("click", (event) => {
  for (const [selector, act] of Object.entries(onClick)) {
    const target = event.target.closest(selector);
    if (target) act(target);
  }
});

// A day that is searched for is the reader's own, as the times are.
document.addEventListener("formdata", ({ target, formData }) => {
  if ("zone" in target.dataset) formData.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
});

const prepared = new WeakSet();
document.addEventListener("shown", () => {
  for (const [selector, prepare] of Object.entries(onShown)) {
    for (const element of document.querySelectorAll(selector)) {
      if (!prepared.has(element)) prepare(element);
      prepared.add(element);
    }
  }
});

keepLive();
tell(sessionStorage.message ?? "");
sessionStorage.removeItem("message");
restoreDraft();
