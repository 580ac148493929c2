// Brings the page up to date by changing only what the station changed since it last sent it.
// So typed text, focus, scrolling, an enlarged picture and an open dialog all stay as the person left them.

const sent = new WeakMap(); // for each element that came from the station, what it was then

function describe(element) {
  const attributes = new Map([...element.attributes].map(({ name, value }) => [name, value]));
  return { html: element.outerHTML, attributes, identity: identityOf(element) };
}

// Elements of one identity are the same thing at two times. Any other element takes the old one's place afresh.
function identityOf(element) {
  const marks = ["id", "name", "action", "formaction", "href", "datetime"].map((name) => element.getAttribute(name));
  if (element.matches("[src]:not([src^='data:'])")) marks.push(element.getAttribute("src"));
  if (element.matches("template")) marks.push(element.innerHTML);
  if (element.matches("[data-deliberate]")) marks.push(...[...element.querySelectorAll("[type=hidden]")].map((field) => field.value));
  return JSON.stringify([element.tagName, element.classList[0], ...marks]);
}

export function remember(root) {
  for (const element of [root, ...root.querySelectorAll("*")]) sent.set(element, describe(element));
  return root;
}

export function patch(element, fresh) {
  const before = sent.get(element);
  if (before.html === fresh.outerHTML) return;
  const now = describe(fresh);
  sent.set(element, now);
  for (const name of before.attributes.keys()) if (!now.attributes.has(name)) element.removeAttribute(name);
  for (const [name, value] of now.attributes) if (before.attributes.get(name) !== value) element.setAttribute(name, value);
  patchChildren(element, fresh);
}

function patchChildren(parent, fresh) {
  const unclaimed = Map.groupBy([...parent.children].filter((child) => sent.has(child)), (child) => sent.get(child).identity);
  const children = [...fresh.childNodes].map((child) => {
    if (!(child instanceof Element)) return child;
    const same = unclaimed.get(identityOf(child))?.shift();
    if (same) patch(same, child);
    return same ?? remember(child);
  });
  const texts = [...parent.childNodes].filter((child) => !(child instanceof Element));
  for (const gone of [...texts, ...[...unclaimed.values()].flat()]) gone.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}
