// Starting the page, and drawing it again when its width or its theme changes.

const PRINTED_WIDTH = 700;

// Drawings take turns. The body is busy until the last is done.
let drawing = Promise.resolve();
function whenFree(draw) {
  document.body.ariaBusy = true;
  const mine = (drawing = drawing.then(draw).catch(console.error));
  mine.then(() => (document.body.ariaBusy = mine !== drawing));
}

// The reverse of `packed`, in timeline.py.
function unpacked(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(unpacked);
  if (!value.packed)
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, unpacked(each)]));
  let sum = 0;
  const scale = 10 ** value.decimals;
  const column = Float64Array.from(
    value.packed,
    (whole) => (value.areDifferences ? (sum += whole) : whole) / scale,
  );
  for (const row of value.missing) column[row] = NaN;
  return column;
}

async function readTheRun() {
  const bytes = atob(document.getElementById("run").textContent);
  const zipped = new Uint8Array(bytes.length).map((_, n) => bytes.charCodeAt(n));
  const text = new Blob([zipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  return unpacked(await new Response(text).json());
}

function chartsOf(specs, run) {
  if (!run) return Object.entries(specs).map(([name, spec]) => new PageChart(name, spec));
  const timeline = new Timeline(run.first, run.last);
  const sections = document.querySelectorAll(".listing");
  const listings = run.listings.map((source, n) => new Listing(source, sections[n], timeline));
  const rowOf = new Map(Array.from(run.owners, (owner, row) => [owner, row]));
  timeline.onBox = (row) => listings[0].reveal(row);
  for (const card of document.querySelectorAll("[data-find]")) {
    card.onclick = () => {
      listings[0].lookFor(card.dataset.find);
      listings[0].section.scrollIntoView({ block: "nearest" });
      listings[0].chooseFirst();
    };
  }
  const charts = Object.entries(specs).map(([name, spec]) => {
    const source = run.charts[name];
    if (!source) return new PageChart(name, spec);
    const rows =
      source.type === "gantt"
        ? new GanttSource(source, listings[0], rowOf)
        : new LevelsSource(source);
    return new TimeChart(name, spec, rows, timeline);
  });
  const inPageOrder = [...document.querySelectorAll("#over-time .chart")];
  timeline.charts = inPageOrder.map((each) => charts.find((chart) => chart.element === each));
  if (timeline.gantt) document.querySelector(".hint span").hidden = false;
  return charts;
}

whenFree(async () => {
  const charts = chartsOf(
    JSON.parse(document.getElementById("specs").textContent),
    await readTheRun(),
  );
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const themeButton = document.getElementById("theme");
  const pageWidth = () => Math.floor(document.getElementById("over-time").clientWidth);
  let [isDark, width, isPrinting] = [prefersDark.matches, 0, false];

  async function drawAll() {
    const dark = isDark && !isPrinting;
    width = isPrinting ? PRINTED_WIDTH : pageWidth();
    document.documentElement.classList.toggle("dark", dark);
    themeButton.textContent = isDark ? "Light theme" : "Dark theme";
    for (const chart of charts) await chart.draw(width, dark);
  }

  const after = (change) => () => {
    change();
    whenFree(drawAll);
  };
  themeButton.onclick = after(() => (isDark = !isDark));
  prefersDark.onchange = () => isPrinting || after(() => (isDark = prefersDark.matches))();
  window.onbeforeprint = after(() => (isPrinting = true));
  window.onafterprint = after(() => (isPrinting = false));
  window.onresize = () => whenFree(() => isPrinting || width === pageWidth() || drawAll());
  await drawAll();
  window.onresize(); // a scroll bar may have come
});
