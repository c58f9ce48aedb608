// The slider: what happens to 1,000 items at one threshold, and where that lies on the curve.

// Every figure with the threshold at `place`, and the scores under the place `lower` dismissed.
// An element with data-show="NAME" shows NAME.
function figuresAt(data, place, lower) {
  const last = data.thresholds.length - 1; // Items with no score lie under it, and go to people.
  const under = (values) => values[lower] - values[last];
  const real = data.real_alarms[place];
  const wrong = data.false_alarms[place];
  const positives = real + data.misses[place];
  const dismissed = -under(data.real_alarms) - under(data.false_alarms);
  const figures = {
    real,
    false: wrong,
    dismissed,
    lost: under(data.misses),
    misses: data.misses[place] - under(data.misses),
    left: 1000 - real - wrong - dismissed,
    precision: real / (real + wrong),
    recall: real / positives,
  };
  if (data.people_real) {
    const errors = (name, right, mistaken) => {
      figures[`${name}Rate`] = mistaken / (right + mistaken);
      figures[`${name}MissRate`] = (positives - right) / (1000 - right - mistaken);
    };
    const left = (calls) => calls[place] - under(calls);
    errors("today", data.today_real, data.today_false);
    errors("pipeline", real + left(data.people_real), wrong + left(data.people_false));
  }
  const saved = (acting, dismissing) => acting[place] + (dismissing ? under(dismissing) : 0);
  if (data.money_saved) figures.moneySaved = saved(data.money_saved, data.money_by_dismissing);
  if (data.hours_saved) figures.hoursSaved = saved(data.hours_saved, data.hours_by_dismissing);
  return figures;
}

// Small counts keep two digits, so that a rare error never reads as none.
function countText(count) {
  if (!Number.isFinite(count)) return "undefined";
  if (Math.abs(count) < 1e-9) return "0";
  return count.toLocaleString("en", Math.abs(count) < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });
}

// As `percent` in results/words.py: one decimal, or near 0% and 100% two digits of the distance.
function shareText(share) {
  if (Number.isNaN(share)) return "undefined";
  const distance = Number(Math.min(Math.abs(100 * share), Math.abs(100 - 100 * share)).toFixed(9));
  if (!distance) return `${Math.abs(Math.round(100 * share))}%`;
  const digits = Math.max(1, 1 - Math.floor(Math.log10(distance)));
  const rounding = { minimumFractionDigits: 1, maximumFractionDigits: digits, roundingMode: "halfEven" };
  return `${(100 * share).toLocaleString("en", rounding)}%`;
}

function textsOf(figures) {
  const text = ([name, value]) => [name, (/precision|recall|Rate/.test(name) ? shareText : countText)(value)];
  return Object.fromEntries(Object.entries(figures).map(text));
}

// Puts a ring on each drawing of the curve, and returns the function that moves them.
function ringsOn(figure) {
  const bottom = Number(figure?.dataset.precisionFrom);
  const plots = figure ? figure.querySelectorAll(".root > g > .background") : [];
  const rings = [...plots].map((plot) => {
    const ring = document.createElementNS(plot.namespaceURI, "circle");
    ring.setAttribute("class", "ring");
    ring.setAttribute("r", 11);
    plot.parentNode.append(ring);
    // A hidden drawing has no box to measure, so its size is read from its outline.
    const [, width, height] = plot.getAttribute("d").match(/h([\d.]+)v([\d.]+)/);
    return { ring, width, height };
  });
  return ({ precision, recall }) => {
    for (const { ring, width, height } of rings) {
      ring.setAttribute("cx", width * recall);
      ring.setAttribute("cy", height * Math.min(1, (1 - precision) / (1 - bottom)));
    }
  };
}

function startSlider(panel) {
  const data = JSON.parse(panel.querySelector("script").textContent);
  const [input, lowerInput] = panel.querySelectorAll("input");
  const last = data.thresholds.length - 1;
  const lowerMark = (data.dismisses && data.marks.find((mark) => mark.name === "lower")?.place) || last;
  const jumps = panel.querySelectorAll("[data-place]");
  const moveRings = ringsOn(panel.parentNode.querySelector("[data-precision-from]"));

  function show(place, lower) {
    const figures = figuresAt(data, place, lower);
    const lowerText = lower === last ? "none" : data.thresholds[lower];
    const texts = { ...textsOf(figures), threshold: data.thresholds[place], lower: lowerText };
    for (const element of panel.querySelectorAll("[data-show]")) {
      element.textContent = texts[element.dataset.show];
    }
    for (const piece of panel.querySelectorAll(".bar i")) {
      piece.style.width = `${figures[piece.className] / 10}%`;
    }
    for (const jump of jumps) jump.setAttribute("aria-pressed", Number(jump.dataset.place) === place);
    input.value = place;
    input.setAttribute(
      "aria-valuetext",
      `${texts.threshold}. Of 1,000 items: ${texts.real} real alarms, ${texts.false} false alarms, ` +
        `${texts.misses} misses, ${texts.left} left for people.`,
    );
    if (lowerInput) {
      lowerInput.value = last - lower;
      lowerInput.setAttribute("aria-valuetext", `${lowerText}. Of 1,000 items: ${texts.dismissed} dismissed, ${texts.lost} lost.`);
    }
    moveRings(figures);
  }

  // Each slider pushes the other along, so that no score is both acted on and dismissed.
  const lower = () => (lowerInput ? last - Number(lowerInput.value) : last);
  const jumpTo = (place) => show(place, Math.max(place, lowerMark));
  input.addEventListener("input", () => show(Number(input.value), Math.max(Number(input.value), lower())));
  lowerInput?.addEventListener("input", () => show(Math.min(Number(input.value), lower()), lower()));
  for (const jump of jumps) jump.addEventListener("click", () => jumpTo(Number(jump.dataset.place)));
  jumpTo(data.marks.find((mark) => !data.dismisses || mark.name !== "lower")?.place ?? 0);
  panel.hidden = false;
}

document.querySelectorAll(".slider").forEach(startSlider);
