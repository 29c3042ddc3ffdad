// Putting text on the page. All that the host sends goes through put.

export const unknown = "–";

// put leaves equal text alone, so that a selection survives an update.
export function put(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// stamp copies a template, and gives its root and its elements by data-part.
export function stamp(id) {
  const copy = document.getElementById(id).content.cloneNode(true);
  const parts = { root: copy.firstElementChild };
  for (const element of copy.querySelectorAll("[data-part]")) parts[element.dataset.part] = element;
  return parts;
}

// arrange makes elements the children of parent, and moves none that is in place.
export function arrange(parent, elements) {
  for (const child of [...parent.children]) if (!elements.includes(child)) child.remove();
  elements.forEach((element, i) => {
    if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
  });
}

const stamped = new WeakMap();

// list gives parent a copy of a template for each item, and keeps it while the
// item's key stays.
export function list(parent, template, items, keyOf, fill) {
  const before = stamped.get(parent) ?? new Map();
  const after = new Map();
  items.forEach((item, i) => {
    const key = keyOf(item, i);
    after.set(key, before.get(key) ?? stamp(template));
    fill(after.get(key), item);
  });
  stamped.set(parent, after);
  arrange(parent, [...after.values()].map((parts) => parts.root));
}

export function putNotes(parent, notes) {
  list(parent, "note", notes, (_, i) => i, (parts, note) => {
    parts.root.dataset.tone = note.tone;
    put(parts.text, note.text);
  });
}

const tones = {
  ok: "good", running: "good",
  starting: "calm", standby: "calm", draining: "calm", paused: "calm",
  degraded: "warn", outdated: "warn", retention: "warn", nak: "warn",
};

export const toneOf = (word) => tones[word] ?? "bad";

export function putWord(element, word, tone = toneOf(word)) {
  element.dataset.tone = tone;
  put(element, word);
}

const exact = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const amount = (n) => (n >= 100_000 ? compact.format(n) : exact.format(n < 10 ? +n.toFixed(1) : Math.round(n)));

export const count = (n, noun) => `${amount(n)} ${noun}${n === 1 ? "" : "s"}`;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export function span(seconds) {
  for (const [unit, size] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * size) return `${Math.floor(seconds / size)} ${unit}`;
  }
  return `${Math.max(0, Math.round(seconds))} s`;
}
