// Answers that the server has not yet confirmed, in the order they were given.
// Each has an entry of its own in local storage, so that two tabs cannot overwrite each other's.

const MOST_ANSWERS = 20;
const MOST_CHARACTERS = 200_000;

export class Outbox {
  constructor(owner) {
    this.prefix = `crywolf unsaved ${owner} `;
    this.entries = Object.keys(localStorage)
      .filter((name) => name.startsWith(this.prefix))
      .map((name) => JSON.parse(localStorage.getItem(name)))
      .filter(Boolean)
      .sort((first, second) => first.turn - second.turn);
    this.durable = true;
  }

  get size() {
    return this.entries.length;
  }

  /** `change` is what the answer adds to the rater's count. Its key makes resending harmless. */
  add(answer, change) {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const turn = Math.max(Date.now(), (this.entries.at(-1)?.turn ?? 0) + 1);
    const entry = { answer: { ...answer, key }, change, turn };
    this.entries.push(entry);
    try {
      localStorage.setItem(this.prefix + key, JSON.stringify(entry));
    } catch {
      this.durable = false;
    }
  }

  /** The oldest entries, as many as suit one request. */
  batch() {
    let room = MOST_CHARACTERS;
    return this.entries.slice(0, MOST_ANSWERS).filter((entry, place) => (room -= JSON.stringify(entry).length) > 0 || !place);
  }

  remove(entries) {
    this.entries = this.entries.filter((entry) => !entries.includes(entry));
    for (const { answer } of entries) localStorage.removeItem(this.prefix + answer.key);
    this.durable ||= !this.size;
  }

  /** The last unsaved word on a card, if there is one. */
  latest(card) {
    return this.entries.findLast((entry) => entry.answer.card === card)?.answer;
  }
}
