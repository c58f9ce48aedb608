// What an item is made of: a plain text, a chat, or a question with its answer. Nothing here draws.

const WHOSE = "(?:(?:user|model|llm|ai|bot|assistant|generated|actual|retrieved|candidate) )?";
const named = (words) => new RegExp(`^${WHOSE}(?:${words})s?(?: (?:text|[a-z]|\\d+))?$`);
/** The fields of a question and its answer, in the order of reading. */
const ROLES = {
  context: named("context|passage|document|retrieval context|system|system prompt"),
  question: named("question|prompt|input|query|instruction"),
  answer: named("answer|response|output|completion|reply|generation"),
  reference: named("(?:reference|expected|gold|ideal|correct|target)(?: (?:answer|response|output))?|ground truth"),
};
const CHAT_KEYS = ["messages", "conversation", "conversations"];
const PYTHON_WORDS = { None: "null", True: "true", False: "false" };

const known = new WeakMap();

function roleOf(name) {
  const words = name.replace(/(?<=[a-z])(?=[A-Z\d])/g, " ").replace(/[\s_.-]+/g, " ").trim().toLowerCase();
  return Object.keys(ROLES).find((role) => ROLES[role].test(words));
}

/** A list as pandas writes it into a CSV file, with Python's quotes, turned into JSON. */
function fromPython(text) {
  const escaped = (all, hex) => (hex ? `\\u00${hex}` : ({ "\\'": "'", '"': '\\"' }[all] ?? all));
  const string = (token) => `"${token.slice(1, -1).replace(/\\x(\w\w)|\\.|"/g, escaped)}"`;
  return text.replace(/'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|None|True|False/g, (token) => PYTHON_WORDS[token] ?? string(token));
}

function parsed(text) {
  for (const spelling of /^\s*[[{]/.test(text) ? [String, fromPython] : []) {
    try {
      return JSON.parse(spelling(text));
    } catch {
      // It may be in the other spelling, or be plain text.
    }
  }
  return null;
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const filled = (object) => Object.entries(object).filter(([, value]) => value !== null);
const spelledOut = (object) => filled(object).map(([name, value]) => `${name}: ${asText(value)}`);

/** All of a message is shown, so a tool call or a part that is no text appears as its JSON. */
function messageOf(message) {
  const [who, what] = message?.role ? ["role", "content"] : ["from", "value"];
  const { [who]: role, [what]: content, ...rest } = message ?? {};
  if (typeof role !== "string" || (content === undefined && !rest.tool_calls)) return null;
  const isText = (part) => typeof part?.text === "string" && filled(part).length <= 1 + ("type" in part);
  const texts = [content ?? []].flat().map((part) => (isText(part) ? part.text : asText(part)));
  return { role, text: texts.join("\n\n"), extra: spelledOut(rest).join("\n") };
}

/** The messages that a text spells out, or null if it is anything else. */
function chatIn(text) {
  const value = parsed(text);
  const key = CHAT_KEYS.find((name) => Array.isArray(value?.[name]));
  const { [key]: list = value, ...rest } = key ? value : {};
  const messages = Array.isArray(list) ? list.map(messageOf) : [];
  if (!messages.length || messages.includes(null)) return null;
  return [...filled(rest).map(([role, each]) => ({ role, text: asText(each) })), ...messages];
}

/**
 * `{before, text, after, fields}`: a card's text, the parts to show around it, and its other fields.
 * A part is `{name, role, text, chat}`. A text beside only a question is taken for its answer.
 */
export function partsOf(card) {
  if (known.has(card)) return known.get(card);
  const all = card.fields.map(([name, value]) => ({ name, role: roleOf(name), text: String(value), chat: chatIn(String(value)) }));
  const [asks, answers] = ["question", "answer"].map((role) => all.some((part) => part.role === role));
  const paired = asks + answers + Boolean(card.text || card.image) >= 2;
  const ordered = paired ? Object.keys(ROLES).flatMap((role) => all.filter((part) => part.role === role)) : [];
  const before = answers ? [] : ordered.filter((part) => part.role !== "reference");
  const after = [...all.filter((part) => part.chat && !ordered.includes(part)), ...ordered.filter((part) => !before.includes(part))];
  const text = { text: card.text ?? "", chat: card.spans ? null : chatIn(card.text ?? "") };
  known.set(card, { before, text, after, fields: all.filter((part) => !before.includes(part) && !after.includes(part)) });
  return known.get(card);
}
