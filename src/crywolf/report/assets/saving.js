// Saves a chart as a file. It is made from the page's own drawing, so the page carries no copy.

function drawingOf(figure) {
  const svg = figure.querySelector("svg").cloneNode(true);
  svg.querySelector(".ring")?.remove();
  return new XMLSerializer().serializeToString(svg);
}

// At twice the size, to stay sharp on a slide.
async function asPng(drawing) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(drawing)}`;
  await image.decode();
  const canvas = new OffscreenCanvas(2 * image.width, 2 * image.height);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

function download(name, blob) {
  Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) }).click();
}

for (const figure of document.querySelectorAll("figure")) {
  const [png, svg] = figure.querySelectorAll(".save button");
  png.onclick = async () => download("chart.png", await asPng(drawingOf(figure)));
  svg.onclick = () => download("chart.svg", new Blob([drawingOf(figure)], { type: "image/svg+xml" }));
  figure.querySelector(".save").hidden = false;
}
