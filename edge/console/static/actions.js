// Sends a form, and shows what came of it.

import { isSilent, pause, refresh } from "./live.js";

export const SECOND_TAP_MS = 600; // a tap this soon after a change was meant for what was there before
const MESSAGE_MS = 8000;
const STALE = 409;

let messageTimer;

export function tell(message, isError = false) {
  const bar = document.getElementById("message");
  clearTimeout(messageTimer);
  bar.textContent = message;
  bar.classList.toggle("bad", isError);
  if (!isError) messageTimer = setTimeout(() => bar.replaceChildren(), MESSAGE_MS);
}

async function checkFile(file, limit) {
  if (file.size > limit) throw new Error(`${file.name} is over the limit of ${limit / 2 ** 20} MiB. Check that it is the right file.`);
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} has changed or gone since it was chosen. Choose it again.`);
  });
}

// A file is the whole body, and the other fields go in the query.
async function send(form, submitter) {
  const fields = new FormData(form, submitter);
  const chooser = form.querySelector("[type=file]");
  const file = chooser?.files[0];
  if (file) {
    await checkFile(file, Number(chooser.dataset.limit));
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
  if (!response.ok) throw Object.assign(new Error(answer.error), { field: answer.field, status: response.status });
  return answer;
}

function showRefusal(form, { message, field, status }) {
  const complaint = form.querySelector(".error, output");
  if (complaint?.isConnected) complaint.textContent = message;
  else tell(message, true);
  form.querySelector("output")?.classList.add("bad");
  const wrong = form.querySelector(`input[name="${CSS.escape(field)}"]:not([type=hidden])`);
  // A password cannot be read to be corrected, and a browser will not send a file that was corrected after its choice.
  for (const input of wrong ? [wrong] : form.querySelectorAll("input")) {
    if (["password", "file"].includes(input.type)) input.value = "";
  }
  wrong?.setAttribute("aria-invalid", "true");
  wrong?.focus();
  wrong?.select();
  if (status === STALE && form.closest("dialog")) {
    for (const button of form.querySelectorAll("button:not([data-close])")) button.disabled = true;
  }
}

function showResult(form, message) {
  const output = form.querySelector("output");
  form.closest("dialog")?.close();
  output?.classList.remove("bad");
  if (output?.isConnected) output.textContent = message;
  else tell(message);
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post") return isSilent() && event.preventDefault();
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const secondTap = new Promise((over) => setTimeout(over, SECOND_TAP_MS));
  form.querySelector(".error, output")?.replaceChildren();
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  try {
    const answer = await send(form, submitter);
    const next = answer.next ?? form.dataset.next;
    if (next) {
      pause();
      sessionStorage.message = answer.message;
      return location.replace(next);
    }
    await refresh();
    showResult(form, answer.message);
    await secondTap;
  } catch (refusal) {
    showRefusal(form, refusal);
    refresh();
  }
  form.ariaBusy = null;
});
