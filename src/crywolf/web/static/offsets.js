// Between the browser's selection, which counts UTF-16 units, and offsets in code points.

const length = (text) => [...text].length;

function offsetOf(root, node, units) {
  const before = new Range();
  before.setStart(root, 0);
  before.setEnd(node, units);
  return length(before.toString());
}

/** The part of the selection that lies in `root`, as `{start, end}`, or null. */
export function selected(root) {
  const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
  if (!range?.intersectsNode(root)) return null;
  return {
    start: root.contains(range.startContainer) ? offsetOf(root, range.startContainer, range.startOffset) : 0,
    end: root.contains(range.endContainer) ? offsetOf(root, range.endContainer, range.endOffset) : length(root.textContent),
  };
}

function placeOf(root, offset) {
  const nodes = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode()) {
    const characters = [...nodes.currentNode.data];
    if (offset <= characters.length) return [nodes.currentNode, characters.slice(0, offset).join("").length];
    offset -= characters.length;
  }
  return [root, root.childNodes.length];
}

export function select(root, { start, end }) {
  getSelection().setBaseAndExtent(...placeOf(root, start), ...placeOf(root, end));
}

/** Without the white space at its ends, which a double click or a drag picks up. */
export function trimmed(characters, { start, end }) {
  while (start < end && /\s/.test(characters[start])) start++;
  while (start < end && /\s/.test(characters[end - 1])) end--;
  return { start, end };
}

/** The word at a caret, in any script. */
export function wordAt(characters, offset) {
  const [text, units] = [characters.join(""), characters.slice(0, offset).join("").length];
  const words = new Intl.Segmenter(undefined, { granularity: "word" }).segment(text);
  const word = [units, units - 1].map((place) => words.containing(place)).find((found) => found?.isWordLike);
  if (!word) return null;
  const start = length(text.slice(0, word.index));
  return { start, end: start + length(word.segment) };
}

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

/**
 * Whether the text runs from right to left where the selection began. Browsers go by the direction
 * of the whole element instead, which is wrong for some part of any text in two scripts.
 */
export function runsLeft(root, characters) {
  const { anchorNode, anchorOffset } = getSelection();
  if (!root.contains(anchorNode)) return false;
  const anchor = offsetOf(root, anchorNode, anchorOffset);
  const isLetter = (character) => /\p{L}/u.test(character ?? "");
  const beside = [characters[anchor], characters[anchor - 1]].find(isLetter);
  const onward = characters.slice(anchor).find((character) => character === "\n" || isLetter(character));
  return RIGHT_TO_LEFT.test([beside, onward].find(isLetter) ?? characters.slice(0, anchor).findLast(isLetter) ?? "");
}
