// A rater's cards and answers, and keeping them in step with the server. Nothing here draws.
import { call } from "./server.js";
import { Outbox, Shelf } from "./unsent.js";

const RECENT = 20;
const LISTEN_MS = 2000;
const PROGRESS_MS = 5000;
const WAITING_MS = 500;
const LONGEST_RETRY_MS = 4000;
const AWAY_MS = 60_000;

const sum = (entries) => entries.reduce((total, entry) => total + entry.change, 0);

/** The part of an answer, or of none, that can be edited before it is given. */
export const draftOf = (card, said) => ({
  rules: said?.rules ?? [],
  spans: said?.spans ?? card.spans,
  flag: Boolean(said?.flag),
  note: said?.note ?? "",
});

export class Desk {
  /** The card in view, then those ahead. The server never changes the first. */
  hand = [];
  /** Why the last request failed, or null. */
  failure = null;
  /** Why the server would not take an answer, until the next one is given. */
  refusal = null;
  dealt = false;
  /** By id, every card that is in the hand or has a recent answer. */
  #cards = new Map();
  /** By id, the answers that the server holds and those that it refused, the latest last. */
  #saved = new Map();
  #refused = new Map();
  #tab;
  #restored = false;
  #busy = false;
  #timer;
  #retries = 0;
  #heardAt = Date.now();
  #countedAt = 0;
  #activeAt = Date.now();

  constructor(session, changed) {
    Object.assign(this, { changed, settings: session.settings, counts: session.progress });
    this.outbox = new Outbox(session.owner);
    /** By id, work that is not yet an answer. A card with a draft stays in the hand. */
    this.drafts = new Shelf(localStorage, `draft ${session.owner}`);
    this.#tab = new Shelf(sessionStorage, `desk ${session.owner}`);
    for (const { card, said } of session.recent.toReversed()) this.#saved.set(this.#know(card).id, said);
  }

  card(id) {
    return this.#cards.get(id);
  }

  /** The answer that counts, or will once it is sent. */
  answerTo(id) {
    const said = this.outbox.latest(id) ?? this.#saved.get(id);
    return said && !said.undo ? said : null;
  }

  /** `{card, said, status}`, the latest first. */
  get recent() {
    const rows = new Map();
    const unsaved = this.outbox.entries.map(({ answer }) => [answer.card, answer]);
    for (const [status, answers] of Object.entries({ saved: this.#saved, refused: this.#refused, unsaved })) {
      for (const [id, said] of answers) {
        rows.delete(id);
        if (!said.undo && this.card(id)) rows.set(id, { card: this.card(id), said, status });
      }
    }
    return [...rows.values()].reverse().slice(0, RECENT);
  }

  get progress() {
    const unsaved = sum(this.outbox.entries);
    const { done, waiting, more } = this.counts;
    return { done: Math.max(done + unsaved, 0), waiting: Math.max(waiting - unsaved, this.#unanswered.length), more };
  }

  /** Gives a card an answer, or with null withdraws the one that it has. */
  answer({ id }, said) {
    this.outbox.add({ ...(said ?? { undo: true }), card: id }, Boolean(said) - Boolean(this.answerTo(id)));
    this.#refused.delete(id);
    this.refusal = null;
    queueMicrotask(() => this.sync()); // By then the hand is as the action leaves it.
  }

  show(card) {
    this.#hold([card, ...this.hand]);
  }

  /** Takes the card in view out of the hand, with its draft. */
  putAway() {
    this.drafts.set(this.hand[0].id, null);
    this.#hold(this.hand.slice(1).filter((card) => this.#wanted(card)));
  }

  /** Notes that the rater is there. Only that renews leases, so an open tab strands no task. */
  touch() {
    this.#activeAt = Date.now();
    if (this.#activeAt - this.#countedAt > AWAY_MS && !this.failure) this.sync();
  }

  /** Hands the cards back to the team, unless an answer to one is still on its way. */
  leave() {
    if (!this.outbox.size) call("leave", {}, { keepalive: true }).catch(() => {});
  }

  /** One request at a time, so that answers arrive in order and no reply is out of date. */
  async sync({ dealing = true } = {}) {
    if (this.#busy || this.failure?.status === 401) return;
    this.#busy = true;
    clearTimeout(this.#timer);
    const batch = this.outbox.batch();
    try {
      if (!this.#restored) await this.#restore();
      if (dealing || this.failure) await this.#exchange(batch);
      [this.failure, this.#retries] = [null, 0];
      this.changed();
      if (!this.outbox.size && !document.hidden && (!dealing || Date.now() - this.#heardAt > LISTEN_MS)) await this.#listen();
    } catch (failure) {
      if (failure.status === 413 && batch.length) this.#settle(batch.slice(0, 1), ["The answer is too large."]);
      else [this.failure, this.#retries] = [failure, this.#retries + 1];
    }
    this.#busy = false;
    if (this.outbox.size && !this.failure) this.sync();
    else this.#schedule();
    this.changed();
  }

  get #unanswered() {
    return this.hand.filter((card) => !this.answerTo(card.id));
  }

  #wanted(card) {
    return this.drafts.get(card.id) || !this.answerTo(card.id);
  }

  #know(card) {
    if (!this.card(card.id)) this.#cards.set(card.id, card);
    return this.card(card.id);
  }

  #hold(cards) {
    this.hand = [...new Set(cards)].filter((card, place) => !place || this.#wanted(card));
    this.#tab.set("hand", this.hand.map((card) => card.id));
  }

  #schedule() {
    const [held, away] = [this.#unanswered.length, Date.now() - this.#activeAt > AWAY_MS];
    const expecting = !held && !away && (this.counts.more || this.counts.waiting);
    const wait = this.failure ? Math.min(125 * 2 ** this.#retries, LONGEST_RETRY_MS) : expecting ? WAITING_MS : LISTEN_MS;
    const dealing = Boolean(!held || (held === 1 && this.counts.more && !away));
    this.#timer = setTimeout(() => this.sync({ dealing }), wait);
  }

  /** Brings back what an earlier visit left unfinished, even if its job has ended since. */
  async #restore() {
    await this.#fetch([...this.drafts.keys, ...this.outbox.entries.slice(-RECENT).map(({ answer }) => answer.card)]);
    const held = this.#tab.get("hand") ?? [];
    const open = held.filter((id, place) => this.drafts.get(id) || (!place && this.answerTo(id)));
    this.#hold([...open, ...this.drafts.keys].map((id) => this.card(id)).filter(Boolean));
    this.#restored = true;
  }

  async #fetch(ids) {
    const one = async (id) => {
      try {
        this.#know(await call(`cards/${id}`));
      } catch (failure) {
        if (failure.status !== 400) throw failure;
        this.drafts.set(id, null); // The project has no such card.
      }
    };
    await Promise.all([...new Set(ids)].filter((id) => !this.card(id)).map(one));
  }

  async #exchange(batch) {
    const have = this.#unanswered.slice(0, RECENT).map((card) => card.id);
    const news = Date.now() - this.#countedAt > PROGRESS_MS;
    const reply = await call("answers", { answers: batch.map((entry) => entry.answer), have, news });
    this.#settle(batch, reply.refused);
    this.settings = reply.settings ?? { ...this.settings, blur: reply.blur };
    if (reply.progress) [this.counts, this.#countedAt] = [reply.progress, Date.now()];
    if (!reply.cards) return;
    const kept = this.hand.filter((card, place) => !place || this.drafts.get(card.id));
    this.#hold([...kept, ...reply.cards.map((card) => this.#know(card)).filter((card) => this.#wanted(card))]);
    this.dealt = true;
  }

  /** Learns what the lead has changed, and what the rater has answered in other tabs. */
  async #listen() {
    const { settings, answers } = await call("changes");
    await this.#fetch(answers.map(([id]) => id));
    if (answers.length && !this.#saved.has(answers[0][0])) this.#countedAt = 0;
    this.#saved = new Map(answers.toReversed());
    [this.settings, this.#heardAt] = [settings, Date.now()];
    this.#hold(this.hand);
    for (const [id, card] of this.#cards) {
      if (!this.hand.includes(card) && !this.#saved.has(id) && !this.outbox.latest(id)) this.#cards.delete(id);
    }
  }

  #settle(batch, refused) {
    this.outbox.remove(batch);
    const change = sum(batch.filter((_, place) => !refused[place]));
    this.counts = { ...this.counts, done: this.counts.done + change, waiting: this.counts.waiting - change };
    for (const [place, { answer }] of batch.entries()) {
      if (refused[place]) {
        this.#takeBack(answer, refused[place]);
      } else {
        for (const answers of [this.#saved, this.#refused]) answers.delete(answer.card);
        if (!answer.undo) this.#saved.set(answer.card, answer);
      }
    }
  }

  /** The card of a refused answer comes next, with that answer as its draft. */
  #takeBack(answer, why) {
    const card = this.card(answer.card);
    this.refusal = why;
    if (!card || answer.undo || this.outbox.latest(card.id)) return;
    this.#refused.set(card.id, answer);
    this.drafts.set(card.id, this.drafts.get(card.id) ?? draftOf(card, answer));
    this.#hold(this.hand.toSpliced(1, 0, card));
  }
}
