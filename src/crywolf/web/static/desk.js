// A rater's cards and answers, and keeping them in step with the server. Nothing here draws.
import { Outbox } from "./outbox.js";
import { call } from "./server.js";

const RECENT = 20;
const NEWS_MS = 5000;
const WAITING_MS = 500;
const IDLE_MS = 3000;
const LONGEST_RETRY_MS = 4000;
const AWAY_MS = 60_000;

const sum = (entries) => entries.reduce((total, entry) => total + entry.change, 0);

export class Desk {
  /** The card on the screen, then those ahead. */
  hand = [];
  /** `{card, said, refused}`, the latest first. */
  recent = [];
  /** What was said of a card before it was undone or set aside, to start again from. */
  drafts = new WeakMap();
  /** Why the last request failed, or null. */
  failure = null;
  /** Why the server would not take an answer, until the next one is given. */
  refusal = null;
  dealt = false;
  #busy = false;
  #timer;
  #retries = 0;
  #newsAt = 0;
  #activeAt = Date.now();

  constructor(session, changed) {
    Object.assign(this, { changed, settings: session.settings, counts: session.progress, recent: session.recent });
    this.outbox = new Outbox(session.owner);
  }

  /** Shows what an earlier visit left unsaved, then starts sending it. */
  async start() {
    for (const { answer } of this.outbox.entries.slice(-RECENT)) {
      const card = await call(`cards/${answer.card}`).catch(() => null);
      if (card) this.#remember(card, answer.undo ? null : answer);
    }
    this.changed();
    this.sync();
  }

  get progress() {
    const unsaved = sum(this.outbox.entries);
    const { done, waiting, more } = this.counts;
    return { done: Math.max(done + unsaved, 0), waiting: Math.max(waiting - unsaved, this.hand.length), more };
  }

  answer(card, said) {
    const isEdit = this.recent.some((each) => each.card.id === card.id && !each.refused);
    this.outbox.add({ card: card.id, ...said }, isEdit ? 0 : 1);
    this.hand = this.hand.filter((each) => each.id !== card.id);
    this.refusal = null;
    this.#remember(card, said);
    this.sync();
  }

  /** Takes back the latest answer, and gives it. */
  undo() {
    const last = this.recent.find((each) => !each.refused);
    if (!last) return null;
    this.outbox.add({ card: last.card.id, undo: true }, -1);
    this.#remember(last.card, null);
    this.drafts.set(last.card, last.said);
    this.hand.unshift(last.card);
    this.sync();
    return last;
  }

  /** Notes that the rater is there. Only that renews leases, so an open tab strands no task. */
  touch() {
    this.#activeAt = Date.now();
    if (this.#activeAt - this.#newsAt > AWAY_MS && !this.failure) this.sync();
  }

  /** Hands the cards back to the team, unless an answer to one is still on its way. */
  leave() {
    if (!this.outbox.size) call("leave", {}, { keepalive: true }).catch(() => {});
  }

  /** One request at a time, so that answers arrive in order. */
  async sync() {
    if (this.#busy || this.failure?.status === 401) return;
    this.#busy = true;
    clearTimeout(this.#timer);
    const batch = this.outbox.batch();
    try {
      await this.#exchange(batch);
      [this.failure, this.#retries] = [null, 0];
    } catch (failure) {
      if (failure.status === 413 && batch.length) this.#settle(batch.slice(0, 1), ["The answer is too large."]);
      else [this.failure, this.#retries] = [failure, this.#retries + 1];
    }
    this.#busy = false;
    if (this.outbox.size && !this.failure) this.sync();
    else this.#schedule();
    this.changed();
  }

  get #away() {
    return Date.now() - this.#activeAt > AWAY_MS;
  }

  #schedule() {
    const expecting = !this.hand.length && !this.#away && (this.counts.more || this.counts.waiting);
    const wait = this.failure ? Math.min(125 * 2 ** this.#retries, LONGEST_RETRY_MS) : expecting ? WAITING_MS : IDLE_MS;
    const short = !this.hand.length || (this.hand.length === 1 && this.counts.more && !this.#away);
    if (this.failure || short) this.#timer = setTimeout(() => this.sync(), wait);
  }

  async #exchange(batch) {
    const have = new Map(this.hand.map((card) => [card.id, card]));
    const news = Date.now() - this.#newsAt > NEWS_MS;
    const reply = await call("answers", { answers: batch.map((entry) => entry.answer), have: [...have.keys()], news });
    this.#settle(batch, reply.refused);
    if (reply.progress) [this.counts, this.settings, this.#newsAt] = [reply.progress, reply.settings, Date.now()];
    if (reply.cards) this.#deal(reply.cards.map((card) => have.get(card.id) ?? card));
  }

  #settle(batch, refused) {
    this.outbox.remove(batch);
    const change = sum(batch.filter((_, place) => !refused[place]));
    this.counts = { ...this.counts, done: this.counts.done + change, waiting: this.counts.waiting - change };
    for (const [place, why] of Object.entries(refused)) {
      const answer = this.recent.find((each) => each.card.id === batch[place].answer.card);
      this.refusal = why;
      if (!answer) continue;
      answer.refused = why;
      this.drafts.set(answer.card, answer.said);
    }
  }

  /** The server says which cards lie ahead, but the one on the screen is never swapped. */
  #deal(cards) {
    const kept = this.hand.filter((card, place) => !place || this.outbox.latest(card.id)?.undo);
    const isNew = (card) => !this.outbox.latest(card.id) && !kept.some((each) => each.id === card.id);
    const known = (card) => this.recent.find((each) => each.card.id === card.id)?.card ?? card;
    this.hand = [...kept, ...cards.filter(isNew).map(known)];
    this.dealt = true;
  }

  #remember(card, said) {
    const others = this.recent.filter((each) => each.card.id !== card.id);
    this.recent = (said ? [{ card, said }, ...others] : others).slice(0, RECENT);
  }
}
