// The slider: what happens to 1,000 items at one threshold, and where that lies on the curve.

// Every figure at one place of the slider. An element with data-show="NAME" shows NAME.
function figuresAt(data, place) {
  const real = data.real_alarms[place];
  const wrong = data.false_alarms[place];
  const misses = data.misses[place];
  const positives = real + misses;
  const figures = {
    real,
    false: wrong,
    misses,
    left: 1000 - real - wrong,
    precision: real / (real + wrong),
    recall: real / positives,
  };
  if (data.people_real) {
    figures.todayReal = data.today_real;
    figures.todayFalse = data.today_false;
    figures.todayMisses = positives - data.today_real;
    figures.pipelineReal = real + data.people_real[place];
    figures.pipelineFalse = wrong + data.people_false[place];
    figures.pipelineMisses = misses - data.people_real[place];
    figures.todayRate = figures.todayFalse / (figures.todayReal + figures.todayFalse);
    figures.pipelineRate = figures.pipelineFalse / (figures.pipelineReal + figures.pipelineFalse);
  }
  if (data.money_saved) figures.moneySaved = data.money_saved[place];
  if (data.hours_saved) figures.hoursSaved = data.hours_saved[place];
  return figures;
}

// Small counts keep two digits, so that a rare error never reads as none.
function countText(count) {
  if (Math.abs(count) < 1e-9) return "0";
  return count.toLocaleString("en", Math.abs(count) < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });
}

function shareText(share) {
  if (Number.isNaN(share)) return "undefined";
  if (share > 0.999 && share < 1 - 1e-12) return "over 99.9%";
  if (share > 0 && share < 0.001) return "under 0.1%";
  return `${(100 * share).toFixed(1)}%`;
}

function textsOf(figures) {
  const shares = ["precision", "recall", "todayRate", "pipelineRate"];
  const text = ([name, value]) => [name, (shares.includes(name) ? shareText : countText)(value)];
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
  const input = panel.querySelector("input");
  const jumps = panel.querySelectorAll("[data-place]");
  const moveRings = ringsOn(panel.parentNode.querySelector("[data-precision-from]"));

  function show(place) {
    const figures = figuresAt(data, place);
    const texts = { ...textsOf(figures), threshold: data.thresholds[place] };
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
    moveRings(figures);
  }

  input.addEventListener("input", () => show(Number(input.value)));
  for (const jump of jumps) jump.addEventListener("click", () => show(Number(jump.dataset.place)));
  show(data.marks[0]?.place ?? 0);
  panel.hidden = false;
}

document.querySelectorAll(".slider").forEach(startSlider);
