// What the browser keeps for a rater until the server has it: answers on their way, and drafts.

const MOST_ANSWERS = 20;
const MOST_CHARACTERS = 200_000;

/** A map that outlasts the page. Each value has its own entry, so that tabs overwrite nothing else. */
export class Shelf {
  /** False while something is held only in memory, because the storage is full. */
  durable = true;
  #storage;
  #prefix;
  #values;

  constructor(storage, name) {
    [this.#storage, this.#prefix] = [storage, `crywolf ${name} `];
    const names = Object.keys(storage).filter((each) => each.startsWith(this.#prefix));
    this.#values = new Map(names.map((each) => [each.slice(this.#prefix.length), JSON.parse(storage.getItem(each))]));
  }

  get keys() {
    return [...this.#values.keys()];
  }

  get(key) {
    return this.#values.get(key);
  }

  /** With no value, removes the entry. */
  set(key, value) {
    this.#storage.removeItem(this.#prefix + key);
    if (!value) {
      this.#values.delete(key);
      this.durable ||= !this.#values.size;
      return;
    }
    this.#values.set(key, value);
    try {
      this.#storage.setItem(this.#prefix + key, JSON.stringify(value));
    } catch {
      this.durable = false;
    }
  }
}

/** Answers that the server has not yet confirmed, in the order they were given. */
export class Outbox {
  #shelf;

  constructor(owner) {
    this.#shelf = new Shelf(localStorage, `unsaved ${owner}`);
    const entries = this.#shelf.keys.map((key) => this.#shelf.get(key));
    this.entries = entries.filter(Boolean).sort((first, second) => first.turn - second.turn);
  }

  get size() {
    return this.entries.length;
  }

  get durable() {
    return this.#shelf.durable;
  }

  /** `change` is what the answer adds to the rater's count. Its key makes resending harmless. */
  add(answer, change) {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const turn = Math.max(Date.now(), (this.entries.at(-1)?.turn ?? 0) + 1);
    this.entries.push({ answer: { ...answer, key }, change, turn });
    this.#shelf.set(key, this.entries.at(-1));
  }

  /** The oldest entries, as many as suit one request. */
  batch() {
    let room = MOST_CHARACTERS;
    return this.entries.slice(0, MOST_ANSWERS).filter((entry, place) => (room -= JSON.stringify(entry).length) > 0 || !place);
  }

  remove(entries) {
    this.entries = this.entries.filter((entry) => !entries.includes(entry));
    for (const { answer } of entries) this.#shelf.set(answer.key, null);
  }

  /** The last unsaved word on a card, if there is one. */
  latest(card) {
    return this.entries.findLast((entry) => entry.answer.card === card)?.answer;
  }
}
