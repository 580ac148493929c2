// A dialog is made from its template at each opening, and thrown away when it closes.
// It thus starts clean, and asks about what was shown when it opened, however the page changes behind it.

export function openDialog(id) {
  const dialog = document.importNode(document.getElementById(id).content.firstElementChild, true);
  dialog.dataset.from = id;
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  document.dispatchEvent(new Event("shown"));
  dialog.showModal();
  document.activeElement.select?.(); // so that typing replaces a suggested value
  return dialog;
}

const place = () => JSON.stringify([document.body.dataset.user, location.pathname]);

// What is being typed when a login ends waits, in this tab, for the same person to come back. Passwords do not.
export function keepDraft() {
  const dialog = document.querySelector("dialog[data-from]");
  if (!dialog) return;
  const typed = [...dialog.querySelectorAll("input")].filter((field) => field.type === "text");
  const fields = typed.map((field) => [field.name, field.value]);
  sessionStorage.draft = JSON.stringify({ place: place(), id: dialog.dataset.from, title: dialog.ariaLabel, fields });
}

export function restoreDraft() {
  if (!document.body.dataset.user) return;
  const draft = JSON.parse(sessionStorage.draft ?? "{}");
  sessionStorage.removeItem("draft");
  const title = document.getElementById(draft.id)?.content.firstElementChild.getAttribute("aria-label");
  if (draft.place !== place() || draft.title !== title) return;
  const form = openDialog(draft.id).querySelector("form");
  for (const [name, value] of draft.fields) if (form.elements[name]) form.elements[name].value = value;
}
