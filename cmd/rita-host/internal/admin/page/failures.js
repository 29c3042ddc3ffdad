// A card's recent failures and dead letters.

import { request } from "./request.js";
import { ago, count, formatNumber, joined, renderList, setBadge, setCommand, setText, short, toneOf } from "./text.js";

const firstShown = 3, step = 20, typingPause = 250;

export function fillFailures(list, failures, reactor, now) {
  renderList(list, "failure", failures, (failure) => `${failure.sequence} ${failure.letter}`, (row, failure) => {
    setBadge(row.result, joined(failure.result, failure.fault), failure.fault ? "bad" : toneOf(failure.result));
    setText(row.entity, failure.entity);
    setText(row.type, failure.type);
    setText(row.position, joined(
      failure.letter && `ID ${failure.letter}`,
      failure.sequence && `seq ${failure.sequence}`,
      failure.attempt && `attempt ${failure.attempt}`,
      failure.digest && `module ${short(failure.digest)} (${failure.digest === reactor.digest ? "active" : "not active"})`));
    setText(row.time, failure.time ? ago(failure.time, now) : "");
    row.time.title = row.time.dateTime = failure.time ?? "";
    setText(row.reason, failure.reason);
    setCommand(row.show, failure.show);
    setCommand(row.redrive, failure.redrive);
  });
}

// DeadLetters loads a reactor's dead letters page by page, and groups those that it has.
export class DeadLetters {
  #card; #reactor; #now; #timer;
  // #listed is the state of the dead letters for which the first page was loaded.
  #listed;
  #letters = []; #searched = 0; #next = 0; #error = "";
  // #limits has the number of dead letters shown of each group that the user has extended.
  #limits = new Map();
  #pending; #isPaged = false;

  constructor(card) {
    this.#card = card;
    card.search.addEventListener("input", () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#load(), typingPause);
    });
    card.older.addEventListener("click", () => this.#load(this.#next));
    card.refresh.addEventListener("click", () => this.#load());
  }

  update(reactor, now) {
    [this.#reactor, this.#now] = [reactor, now];
    // The list stays as it is while the user pages or searches.
    const isInUse = this.#isPaged || this.#card.search.value || this.#limits.size > 0;
    if (reactor.letter_count > 0 && this.#listed !== this.#state() && !this.#pending && !isInUse) this.#load();
    this.#render();
  }

  #state = () => `${this.#reactor.letter_count} ${this.#reactor.newest_letter}`;

  async #load(through) {
    const { name, store, newest_letter } = this.#reactor;
    const pending = request("letters.json", { reactor: name, store, through: through ?? newest_letter ?? 0, entity: this.#card.search.value.trim() })
      .then(async (response) => (response.ok ? response.json() : { error: await response.text() }))
      .catch(() => ({ error: "the host does not answer" }));
    this.#pending = pending;
    if (!through) this.#listed = this.#state();
    this.#render();
    const page = await pending;
    if (this.#pending !== pending) return;
    this.#pending = undefined;
    this.#error = page.error ?? "";
    if (!through) [this.#letters, this.#searched, this.#next, this.#limits] = [[], 0, 0, new Map()];
    if (!this.#error) {
      this.#letters.push(...page.letters);
      [this.#searched, this.#next, this.#isPaged] = [this.#searched + page.searched, page.next, Boolean(through)];
    }
    this.#render();
  }

  #progress() {
    if (this.#error) return `The dead letters could not be read: ${this.#error}`;
    if (this.#pending && this.#searched === 0) return "Loading…";
    const scope = `${this.#next ? "the newest" : "all"} ${formatNumber(this.#searched)}`;
    return this.#card.search.value ? `Found ${formatNumber(this.#letters.length)} in ${scope}.` : `Grouped by reason: ${scope}.`;
  }

  #render() {
    const card = this.#card, total = this.#reactor.letter_count ?? 0, redrives = this.#reactor.durable?.redrives;
    card.deadLetters.hidden = total === 0;
    setText(card.letterCount, joined(formatNumber(total), redrives && `${count(redrives, "redrive")} waiting`));
    setText(card.progress, this.#progress());
    card.older.hidden = !this.#next;
    card.older.disabled = Boolean(this.#pending);
    card.refresh.hidden = !this.#error && this.#listed === this.#state();
    renderList(card.groups, "group", [...Map.groupBy(this.#letters, (letter) => letter.group)], ([key]) => key, (group, [key, letters]) => {
      const limit = this.#limits.get(key) ?? firstShown;
      setText(group.count, formatNumber(letters.length));
      setText(group.title, (letters.some((letter) => letter.reason !== letters[0].reason) ? key : letters[0].reason) || "no reason given");
      setText(group.time, letters[0].time ? ago(letters[0].time, this.#now) : "");
      if (card.search.value && letters.length === this.#letters.length) group.root.open = true;
      fillFailures(group.list, letters.slice(0, limit), this.#reactor, this.#now);
      group.more.hidden = letters.length <= limit;
      group.more.onclick = () => {
        this.#limits.set(key, limit + step);
        this.#render();
      };
    });
  }
}
