// Class names reach the page only as text nodes and attribute values.
const byId = (id) => document.getElementById(id);
const { names, labels, savedNames, sizes, takenFor, separation, wishes } = JSON.parse(byId("data").text);

const FOR_PAIRS = [
  [-1, "Keep apart"], [-0.5, "Rather apart"], [null, "No opinion"], [0.5, "Merge if alike"], [1, "Merge"],
];
const FOR_ONE = [
  [-1, "Split"], [-0.5, "Split if there is a gap"], [null, "No opinion: stays whole"],
  [0, "Let misfits leave"], [1, "Never split"],
];
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

const codes = [...names.keys()];
const confused = (a, b) => (takenFor[a][b] + takenFor[b][a]) / 2;
const pairs = codes.flatMap((a) => codes.slice(a + 1).map((b) => [a, b]));
pairs.sort((one, other) => confused(...other) - confused(...one));
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);
const signed = (wish) => (wish > 0 ? `+${wish}` : `${wish}`.replace("-", "−"));
const title = (a, b) => (a === b ? `“${names[a]}”` : `“${names[a]}” and “${names[b]}”`);

let [row, column] = pairs[0] ?? [0, 0];
let toured = 0;
let unsaved = false;
const choices = () => (row === column ? FOR_ONE : FOR_PAIRS);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const heading = (scope) => (name, code) => make("th", { scope, title: name }, make("span", {}, labels[code]));
const tops = names.map(heading("col"));
const sides = names.map(heading("row"));
const cells = codes.map((a) => codes.map((b) =>
  make("button", { type: "button", tabIndex: -1, onclick: () => select(a, b) })));

function paint(a, b) {
  const cell = cells[a][b], wish = wishes[a][b], share = confused(a, b);
  const kind = wish > 0 ? "together" : wish < 0 ? "apart" : "";
  cell.replaceChildren();
  if (wish !== null) cell.append(make("b", { className: kind }, signed(wish)));
  if (share > 0) cell.append(make("small", {}, percent(share)));
  cell.classList.toggle("diagonal", a === b);
  cell.style.setProperty("--shade", `${Math.min(Math.sqrt(share) * 90, 50)}%`);
  const said = [title(a, b), ...(separation[a][b] === null ? [] : [`confused ${percent(share)}`])];
  cell.ariaLabel = [...said, wish === null ? "no opinion" : signed(wish)].join(", ");
}

function evidence() {
  if (row === column) return `${sizes[row].toLocaleString("en")} items. Does it hold more than one kind?`;
  if (separation[row][column] === null) return "There are too few items to compare these classes.";
  const taken = (a, b) =>
    `${percent(takenFor[a][b])} of the ${sizes[a].toLocaleString("en")} “${names[a]}” for “${names[b]}”`;
  return `A model takes ${taken(row, column)}, and ${taken(column, row)}. Their separation is ` +
    `${separation[row][column].toFixed(2)}, where 0 is alike and 1 is distinct.`;
}

function select(a, b) {
  cells[row][column].tabIndex = -1;
  for (const head of [sides[row], tops[column]]) head.classList.remove("current");
  [row, column] = [a, b];
  cells[a][b].tabIndex = 0;
  for (const head of [sides[a], tops[b]]) head.classList.add("current");
  byId("pair").textContent = title(a, b);
  byId("evidence").textContent = evidence();
  byId("choices").replaceChildren(...choices().map(([wish, words], place) =>
    make("button", { type: "button", onclick: () => set(wish) },
      make("kbd", {}, place + 1), words, make("b", {}, wish === null ? "" : signed(wish)))));
  showChoice();
  cells[a][b].focus();
}

function showChoice() {
  choices().forEach(([wish], place) => {
    byId("choices").children[place].ariaPressed = wish === wishes[row][column];
  });
}

function set(wish) {
  wishes[row][column] = wishes[column][row] = wish;
  paint(row, column);
  paint(column, row);
  unsaved = true;
  showChoice();
  showState();
}

// A pair that must stay apart, though a chain of +1s between whole classes joins it.
function conflict() {
  let family = [...codes];
  const whole = (code) => !(wishes[code][code] < 0);
  for (const [a, b] of pairs.filter(([a, b]) => wishes[a][b] === 1 && whole(a) && whole(b))) {
    family = family.map((each) => (each === family[b] ? family[a] : each));
  }
  return pairs.find(([a, b]) => wishes[a][b] === -1 && family[a] === family[b]);
}

function showState() {
  const count = wishes.flatMap((each, a) => each.slice(a)).filter((wish) => wish !== null).length;
  byId("status").textContent = `${count} set${unsaved ? ", not saved yet" : ""}.`;
  const pair = conflict();
  byId("conflict").hidden = !pair;
  byId("conflict").textContent = pair
    ? `${title(...pair)} must stay apart, but your +1s join them through other classes. The −1 will win.`
    : "";
}

function next() {
  if (pairs.length) select(...pairs[++toured % pairs.length]);
}

function save() {
  const quoted = savedNames.map((name) => `"${name.replaceAll('"', '""')}"`);
  const lines = [["class", ...quoted], ...codes.map((a) => [quoted[a], ...wishes[a]])];
  const text = `\ufeff${lines.map((line) => line.join(",")).join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  make("a", { href, download: "matrix.csv" }).click();
  unsaved = false;
  showState();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const within = (code) => Math.max(0, Math.min(code, codes.length - 1));
  const move = MOVES[event.key];
  if (move && byId("matrix").contains(event.target)) {
    select(within(row + move[0]), within(column + move[1]));
  } else if (/^[1-5]$/.test(event.key)) set(choices()[event.key - 1][0]);
  else if (event.key === "Delete" || event.key === "Backspace") set(null);
  else if (event.key.toLowerCase() === "n") next();
  else return;
  event.preventDefault();
});
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
byId("next").onclick = next;
byId("save").onclick = save;

byId("matrix").append(
  make("thead", {}, make("tr", {}, make("td", {}), ...tops)),
  make("tbody", {}, ...codes.map((a) =>
    make("tr", {}, sides[a], ...cells[a].map((cell) => make("td", {}, cell))))),
);
for (const a of codes) for (const b of codes) paint(a, b);
select(row, column);
showState();
