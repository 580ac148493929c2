// A keyboard for the station's own touch screen, whose kiosk browser has none. Phones and tablets keep theirs.

const LAYOUTS = {
  small: ["1234567890", "qwertyuiop", "asdfghjkl-", "zxcvbnm._/"],
  capital: ["1234567890", "QWERTYUIOP", "ASDFGHJKL-", "ZXCVBNM._/"],
  signs: ["!@#$%^&*()", "+=,;:?'\"\\|", "<>[]{}~`éß", "æøåäöüÆØÅñ"],
  digits: ["123", "456", "789", "0."],
};
const SMALL_PANEL_PX = 600; // resistive panels, which suit gloves, can pass for a mouse
const atStation = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function openKeyboard(field) {
  const title = field.labels[0]?.textContent ?? field.ariaLabel;
  const text = make("input", { type: field.type, value: field.value, inputMode: "none", ariaLabel: title });
  const rows = make("div", { className: "rows" });
  const keyboard = make("dialog", { className: "keyboard" }, make("label", { className: "field" }, make("span", {}, title), text), rows);
  const key = (label, onclick, className = "") => make("button", { type: "button", onclick, className }, label);
  const before = field.value;
  const copy = () => (field.value = text.value); // at every key, so that a login that ends takes nothing with it

  function type(letter, from = text.selectionStart) {
    text.setRangeText(letter, from, text.selectionEnd, "end");
    copy();
  }

  function erase() {
    const { selectionStart: start, selectionEnd: end } = text;
    type("", start === end ? Math.max(start - 1, 0) : start);
  }

  function finish() {
    keyboard.close();
    if (field.form?.getAttribute("role") === "search") field.form.requestSubmit();
  }

  function cancel() {
    field.value = before;
    keyboard.close();
  }

  function show(layout) {
    const letters = LAYOUTS[layout].map((row) => [...row].map((letter) => key(letter, () => type(letter))));
    const shifts = [
      key(layout === "small" ? "ABC" : "abc", () => show(layout === "small" ? "capital" : "small")),
      key("#+=", () => show("signs")),
      key("Space", () => type(" ")),
    ];
    const last = [key("Cancel", cancel), ...(layout === "digits" ? [] : shifts), key("Erase", erase), key("Done", finish, "primary")];
    rows.replaceChildren(...[...letters, last].map((keys) => make("div", {}, ...keys)));
  }

  rows.onmousedown = (event) => event.preventDefault(); // the caret stays in the text
  text.onkeydown = (event) => {
    if (event.key !== "Enter") return; // with which a barcode reader ends
    event.preventDefault();
    finish();
  };
  text.oninput = copy;
  keyboard.oncancel = cancel;
  keyboard.onclose = () => keyboard.remove();
  show(["numeric", "decimal"].includes(field.inputMode) ? "digits" : field.autocapitalize === "characters" ? "capital" : "small");
  document.body.append(keyboard);
  keyboard.showModal();
  text.select();
}

document.addEventListener("click", (event) => {
  const typed = event.target.matches("input:not(.keyboard input)") && ["text", "password", "search"].includes(event.target.type);
  const touched = event.pointerType === "touch" || screen.height <= SMALL_PANEL_PX;
  if (typed && atStation && touched) openKeyboard(event.target);
});
