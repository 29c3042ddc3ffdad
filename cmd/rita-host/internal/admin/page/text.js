// Text helpers. Everything that the host sends is shown through setText, never as HTML.

export const unknown = "–";

export const byId = (id) => document.getElementById(id);

export const keyOf = (reactor) => `${reactor.store}/${reactor.name}`;

export const short = (digest) => digest.slice(0, 12);

// setText leaves equal text alone, so that a selection survives an update.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// cloneTemplate copies a template, and returns its root and its elements by data-part.
export function cloneTemplate(id) {
  const copy = document.getElementById(id).content.cloneNode(true);
  const parts = { root: copy.firstElementChild };
  for (const element of copy.querySelectorAll("[data-part]")) parts[element.dataset.part] = element;
  return parts;
}

// setChildren makes elements the children of parent, and moves only those out of place.
export function setChildren(parent, elements) {
  for (const child of [...parent.children]) if (!elements.includes(child)) child.remove();
  elements.forEach((element, i) => {
    if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
  });
}

const rendered = new WeakMap();

// renderList fills parent with a copy of a template for each item. It reuses the copy
// while the item's key is unchanged, and returns the copies by key.
export function renderList(parent, template, items, keyFor, fill) {
  const before = rendered.get(parent) ?? new Map();
  const after = new Map();
  items.forEach((item, i) => {
    const key = keyFor(item, i);
    after.set(key, before.get(key) ?? cloneTemplate(template));
    fill(after.get(key), item);
  });
  rendered.set(parent, after);
  setChildren(parent, [...after.values()].map((parts) => parts.root));
  return after;
}

export function setNotes(parent, notes) {
  renderList(parent, "note", notes, (_, i) => i, (parts, note) => {
    parts.root.dataset.tone = note.tone;
    setText(parts.text, note.text);
  });
}

// setCommand shows a shell command, if there is one, with a button that copies it.
export function setCommand(parent, command) {
  renderList(parent, "command", command ? [command] : [], () => 0, ({ code, words, flags, copy }) => {
    // The flags wrap as a whole, as a line would otherwise break after their dashes.
    const [head, ...rest] = command.split(/(?=--store )/);
    setText(words, head);
    setText(flags, rest.join(""));
    copy.onclick = async () => {
      getSelection().selectAllChildren(code);
      // A page that is served over HTTP has no navigator.clipboard, except on loopback.
      const copied = await navigator.clipboard?.writeText(command).then(() => true, () => false) || document.execCommand("copy");
      setText(copy, copied ? "Copied" : "Selected");
      setTimeout(() => setText(copy, "Copy"), 1500);
    };
  });
}

const tones = {
  ok: "good", running: "good",
  loading: "calm", unknown: "calm", starting: "calm", standby: "calm", draining: "calm",
  degraded: "warn", outdated: "warn", retention: "warn", differs: "warn", memory: "warn", nak: "warn",
  behind: "warn", paused: "warn", "dead letters": "warn", retrying: "warn", warning: "warn", refused: "warn",
};

export const toneOf = (state) => tones[state] ?? "bad";

export function setBadge(element, state, tone = toneOf(state)) {
  element.dataset.tone = tone;
  setText(element, state);
}

const exact = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const formatNumber = (n) => (n >= 100_000 ? compact.format(n) : exact.format(n < 10 ? +n.toFixed(n < 1 ? 2 : 1) : Math.round(n)));

export const formatRate = (rate) => (rate === undefined ? unknown : `${formatNumber(rate)}/s`);

export const ago = (time, now) => `${formatDuration((now - Date.parse(time)) / 1000)} ago`;

export const count = (n, noun) => `${formatNumber(n)} ${noun}${n === 1 ? "" : "s"}`;

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export function formatDuration(seconds) {
  for (const [unit, size] of [["d", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * size) return `${Math.floor(seconds / size)} ${unit}`;
  }
  return `${Math.max(0, Math.round(seconds))} s`;
}
