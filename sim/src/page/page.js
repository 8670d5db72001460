"use strict";
// Draws the run. A *step* is one move of the world, and a *line* is the steps that the transcript
// tells in one sentence. Step 0 and line 0 are the start. Text only ever goes into text nodes.
// A recording has no ground truth: its steps' changes are changes of belief.

const $ = (id) => document.getElementById(id);
const run = JSON.parse($("run").textContent);
const shifted = (indices) => indices.map((index) => index + 1);
const steps = [
  { ...run.start, sentence: "The start", causes: [], started: [] },
  ...run.steps.map((step) => ({ ...step, causes: shifted(step.causes) })),
];
const lines = [];
const [MARGIN, PITCH] = [22, run.lanes.length > 20 ? 18 : 23];
const laneX = (lane) => MARGIN + lane * PITCH;
const laneOf = (kind) => run.lanes.findIndex((lane) => lane.kind === kind);
const MOST_ROWS = 16;
let [current, breachRow] = [0, null];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function shape(parent, tag, className, attributes) {
  const node = document.createElementNS($("graph").namespaceURI, tag);
  for (const [name, value] of Object.entries({ class: className, ...attributes })) node.setAttribute(name, value);
  parent.append(node);
  return node;
}

function addLine(sentence, first, count) {
  const own = steps.slice(first, first + count);
  const line = { number: lines.length, sentence, first, last: first + count - 1, own };
  own.forEach((step) => (step.line = line));
  line.onChain = own.some((step) => step.onChain);
  line.counted = line.onChain ? own.filter((step) => step.onChain) : own;
  line.lane = line.counted.at(-1).lane;
  line.isCrash = own.some((step) => step.isCrash);
  line.isFault = own.some((step) => step.isFault);
  const flags = { start: first === 0, chain: line.onChain, crash: line.isCrash, fault: line.isFault };
  line.row = element("div", ["line", ...Object.keys(flags).filter((flag) => flags[flag])].join(" "),
    element("span", "number", first > 0 && String(line.number)),
    element("span", "text", sentence),
    count > 1 && element("span", "count", `${count} steps`));
  line.row.id = `line-${line.number}`;
  line.row.setAttribute("role", "option");
  line.row.setAttribute("aria-selected", "false");
  line.row.addEventListener("click", () => show(line.last));
  $("lines").append(line.row);
  lines.push(line);
}

function addRemark(text, className = "") {
  const row = element("div", `remark ${className}`, element("span", "number"), element("span", "text", text));
  $("lines").append(row);
  return row;
}

// The lines of these steps, less those that another of them rests on anyway.
function nearest(causes, own) {
  const all = [...new Set(causes.map((cause) => steps[cause].line))].filter((line) => line !== own);
  const isImplied = (line) => all.some((other) => other.ancestors.has(line));
  return all.filter((line) => !isImplied(line)).sort((a, b) => a.number - b.number);
}

function build() {
  addLine("The start", 0, 1);
  for (const passage of run.passages) {
    if ("remark" in passage) addRemark(passage.remark, passage.remark.startsWith("NOT AS") ? "breach" : "");
    else addLine(passage.sentence, lines.at(-1).last + 1, passage.steps);
  }
  for (const line of lines) {
    line.causes = nearest(line.counted.flatMap((step) => step.causes), line);
    line.ancestors = new Set(line.causes.flatMap((cause) => [cause, ...cause.ancestors]));
  }

  const guards = run.without.length ? `without ${run.without.join(", ")}` : "with every guard";
  $("setting").textContent = `${run.recording ? "a recording" : `world ${run.world}`}, ${guards}`;
  if (run.recording) judgeRecording();
  else judgeScenario();
  document.body.classList.add("drawn");
  document.body.classList.toggle("violated", Boolean(run.breach));

  run.lanes.forEach((lane, at) => {
    lane.label = element("span", lane.kind, lane.name);
    lane.label.title = lane.name;
    lane.label.style.left = `${laneX(at) - 2}px`;
    $("lanes").append(lane.label);
  });
  const longest = Math.max(...run.lanes.map((lane) => lane.label.offsetWidth));
  $("story").style.setProperty("--head", `${Math.ceil(longest * Math.SQRT1_2) + 26}px`);
  $("story").style.setProperty("--lanes", `${laneX(run.lanes.length) - 10}px`);
}

function judgeRecording() {
  const [lead, rest] = run.recording.verdict;
  $("verdict").append(element("b", "", lead), ` ${rest}`);
  $("verdict").classList.toggle("broken", !run.recording.passed);
  $("truth-title").textContent = "The host last answered";
  $("everything-title").textContent = "All that the engine believes";
}

function judgeScenario() {
  $("setting").title = run.about;
  const verdict = [];
  if (run.breach) {
    const { property, why } = run.breach;
    const others = run.broken.filter((other) => other !== property);
    verdict.push(element("b", "", `Breaks ${property}:`), ` ${why}. `);
    if (others.length) verdict.push(element("span", "value", `Also broken: ${others.join(", ")}. `));
    breachRow = addRemark(`This breaks ${property}.`, "breach");
    const count = lines.filter((line) => line.onChain).length;
    $("legend").textContent = `causal chain: ${count} of ${lines.length - 1} lines`;
  }
  if (run.unmet.length) verdict.push(element("b", "", "Not as expected:"), ` ${run.unmet.join("; ")}.`);
  $("verdict").classList.toggle("broken", verdict.length > 0);
  $("verdict").append(...(verdict.length ? verdict : [element("b", "", "No property is broken.")]));
}

const isShown = (line) => line.row.offsetParent !== null;
const rowY = (row) => row.offsetTop + 14;

function drawEdge(parent, from, to, className) {
  const [x1, y1, x2, y2] = [laneX(from.lane), rowY(from.row), laneX(to.lane), rowY(to.row)];
  // It runs beside its cause's lane, clear of the dots there, and crosses over in the last row.
  const turn = Math.max(y1, y2 - 26);
  const side = x1 + (x2 < x1 ? -9 : 9);
  const d = turn - y1 < 14
    ? `M${x1} ${y1}C${x1} ${y2 - 8} ${x2} ${y1 + 8} ${x2} ${y2}`
    : `M${x1} ${y1}Q${side} ${y1 + 4} ${side} ${y1 + 14}V${turn}C${side} ${y2 - 6} ${x2} ${turn + 8} ${x2} ${y2}`;
  shape(parent, "path", className, { d });
}

// A bar for each operation, from the line that starts it to the line that ends it.
function drawSpans(graph) {
  run.lanes.forEach(({ kind }, lane) => {
    let [from, y] = [null, 0];
    const close = (y2) => shape(graph, "line", `span ${kind}`, { x1: laneX(lane), x2: laneX(lane), y1: from, y2 });
    for (const step of steps) {
      y = step.line.y ?? y;
      const isBusy = step.state.busy.includes(lane);
      if (from !== null && (!isBusy || step.started.includes(lane))) {
        close(y);
        from = null;
      }
      if (from === null && isBusy) from = y;
    }
    if (from !== null) close(y + 12);
  });
}

function drawMarks(graph, line) {
  const cy = line.y;
  const dot = (lane, r, isSolid) =>
    shape(graph, "circle", `dot ${run.lanes[lane].kind} ${isSolid ? "solid" : ""}`, { cx: laneX(lane), cy, r });
  if (line.isCrash) shape(graph, "line", "crash", { x1: 8, x2: laneX(run.lanes.length) - 10, y1: cy, y2: cy });
  else if (line.own.some((step) => step.started.length)) dot(laneOf("reconciler"), 2, true);
  for (const lane of new Set(line.own.map((step) => step.lane))) {
    dot(lane, lane === line.lane ? 5 : 3.5, !run.breach || line.own.some((it) => it.lane === lane && it.onChain));
  }
  if (line.isFault && line.lane !== laneOf("faults")) dot(laneOf("faults"), 3.5, !run.breach || line.onChain);
}

function draw() {
  // Measured before anything is drawn, or the browser would lay out the page again for each line.
  for (const line of lines) line.y = isShown(line) ? rowY(line.row) : null;
  const graph = $("graph");
  graph.replaceChildren();
  run.lanes.forEach((_, at) => shape(graph, "line", "track", { x1: laneX(at), x2: laneX(at), y1: 0, y2: "100%" }));
  drawSpans(graph);
  const shown = lines.slice(1).filter((line) => line.y !== null);
  for (const line of shown.filter((line) => line.onChain)) {
    line.causes.forEach((cause) => drawEdge(graph, cause, line, "edge"));
  }
  if (breachRow) {
    const causes = nearest(shifted(run.breach.causes));
    const end = { row: breachRow, lane: causes.at(-1)?.lane ?? laneOf("reconciler") };
    causes.forEach((cause) => drawEdge(graph, cause, end, "edge"));
    shape(graph, "path", "cross", { d: `M${laneX(end.lane) - 5} ${rowY(breachRow) - 5}l10 10m0 -10l-10 10` });
  }
  shape(graph, "g", "", { id: "near" });
  shown.forEach((line) => drawMarks(graph, line));
  drawCurrent();
}

function drawCurrent() {
  const [near, { line, lane }] = [$("near"), steps[current]];
  near.replaceChildren();
  line.causes.filter(isShown).forEach((cause) => drawEdge(near, cause, line, "edge near"));
  if (current > 0) shape(near, "circle", "ring", { cx: laneX(lane), cy: rowY(line.row), r: 9 });
}

function fill(id, items) {
  $(id).replaceChildren(...items.map((children) => element("li", "", ...children)));
  $(id).parentElement.hidden = items.length === 0;
}

function link(to, label, onChain, ...children) {
  const button = element("button", onChain ? "chain" : "", element("span", "number", label), element("span", "text", ...children));
  button.addEventListener("click", () => {
    show(to);
    $("lines").focus({ preventScroll: true });
  });
  return button;
}

const answerOf = (step) => step.answer && element("span", "answer", ` → ${step.answer}`);

// What some steps changed, taken together.
function netChanges(from, to) {
  const net = new Map();
  for (const change of steps.slice(from, to + 1).flatMap((step) => step.changes)) {
    net.set(change.name, { ...change, old: net.has(change.name) ? net.get(change.name).old : change.old });
  }
  return [...net.values()].filter((change) => change.old !== null || change.new !== null);
}

function changeItem({ name, old, new: now }) {
  const [sign, kind] = old === null ? ["+", "came"] : now === null ? ["−", "went"] : ["~", ""];
  const value = now === null ? `was: ${old}` : old === null || old === now ? now : `${old} → ${now}`;
  return [element("span", `sign ${kind}`, sign), element("code", "", name), element("span", "value", ` ${value}`)];
}

// The things of a recording that were last in the news, as they stand after step `to`.
function latestRows(to) {
  const rows = new Map();
  const note = (thing, news) => {
    const row = { thing, truth: "", belief: "", agreement: "sound", ...rows.get(thing), ...news };
    rows.delete(thing);
    rows.set(thing, row);
  };
  for (const step of steps.slice(0, to + 1)) {
    if (step.asked) note(step.asked, { truth: step.answer });
    for (const change of step.changes) note(change.name, { belief: change.new ?? "" });
  }
  return [...rows.values()].filter((row) => row.belief || row.thing === steps[to].asked);
}

function showRows(before) {
  if (!run.recording) return showComparison(steps[current].state.rows, steps[before].state.rows);
  const rows = latestRows(current).slice(-MOST_ROWS).sort((a, b) => (a.thing < b.thing ? -1 : 1));
  const earlier = new Map(latestRows(before).map((row) => [row.thing, row]));
  showComparison(rows, rows.map((row) => earlier.get(row.thing) ?? {}));
}

function showComparison(rows, earlier) {
  $("comparison").tBodies[0].replaceChildren(...rows.map((row, at) => {
    const cell = (key, tag) => element("td", row[key] === earlier[at][key] ? "" : "fresh", row[key], tag);
    const tag = row.agreement !== "sound" && element("span", "tag", row.agreement);
    const head = element("th", "", row.thing);
    head.scope = "row";
    return element("tr", row.agreement, head, cell("truth"), cell("belief", tag));
  }));
}

function showInventory() {
  if (!$("everything").open) return;
  const held = netChanges(0, current).sort((a, b) => (a.name < b.name ? -1 : 1));
  fill("inventory", held.map((item) => changeItem(item).slice(1)));
  $("everything").hidden = false;
}

function show(target) {
  const left = steps[current].line;
  current = Math.max(0, Math.min(steps.length - 1, target));
  const step = steps[current];
  const { line } = step;
  left.row.setAttribute("aria-selected", "false");
  line.row.setAttribute("aria-selected", "true");
  $("lines").setAttribute("aria-activedescendant", line.row.id);
  run.lanes.forEach((lane, at) => lane.label.classList.toggle("active", at === step.lane));

  // At a line's last step, the panel sums up the line. Within it, it tells the one step.
  const isWhole = current === line.last;
  const from = isWhole ? line.first : current;
  const position = `Line ${line.number} of ${lines.length - 1} · step ${current} of ${steps.length - 1}`;
  const onChain = isWhole ? line.onChain : step.onChain;
  $("position").replaceChildren(position, step.origin ? ` · ${step.origin}` : "", onChain ? element("span", "tag", "on the chain") : "");
  $("sentence").replaceChildren(isWhole ? line.sentence : step.sentence, answerOf(step) || "");
  showRows(Math.max(0, from - 1));
  const links = (causes) => causes.map((it) => [link(it.last, String(it.number), it.onChain, it.sentence)]);
  fill("evidence", run.breach && current === steps.length - 1 ? links(nearest(shifted(run.breach.causes))) : []);
  fill("causes", links(line.causes));
  $("changes-title").textContent = isWhole ? "This line changed" : "This step changed";
  fill("changes", current > 0 ? netChanges(from, current).map(changeItem) : []);
  fill("steps", line.own.length < 2 ? [] : line.own.map((it, at) => {
    const brief = it.sentence.replace(/^The engine, on its way to .*?, /, "");
    const button = link(line.first + at, it.onChain ? "●" : "○", it.onChain, brief, answerOf(it));
    button.setAttribute("aria-current", String(it === step));
    return [button];
  }));
  fill("under-way", step.state.underWay.map(([what, next]) => [what, element("span", "value", ` · ${next}`)]));
  showInventory();

  // A line off the chain is shown for as long as it is the current one, which moves the others.
  if ($("lines").classList.contains("only-chain") || !$("near")) draw();
  else drawCurrent();
  const sideways = $("story").scrollLeft;
  line.row.scrollIntoView({ block: "nearest" });
  $("story").scrollLeft = sideways;
  history.replaceState(null, "", `#${current}`);
}

function toLine(direction, isWanted) {
  const ahead = direction > 0
    ? lines.filter((line) => line.last > current)
    : lines.filter((line) => line.last < current).reverse();
  const found = ahead.find(isWanted);
  if (found) show(found.last);
}

// The steps at which some belief turns wrong.
const isWrong = (at, row) => steps[at]?.state.rows[row].agreement === "wrong";
const slips = run.recording ? [] : [...steps.keys()].filter((at) =>
  steps[at].state.rows.some((_, row) => isWrong(at, row) && !isWrong(at - 1, row)));

const KEYS = {
  ArrowDown: () => toLine(1, isShown),
  ArrowUp: () => toLine(-1, isShown),
  ArrowRight: () => show(current + 1),
  ArrowLeft: () => show(current - 1),
  Home: () => show(0),
  End: () => show(steps.length - 1),
  n: () => toLine(1, (line) => line.onChain),
  p: () => toLine(-1, (line) => line.onChain),
  d: () => show(slips.find((at) => at > current) ?? slips[0] ?? current),
  c() {
    if (!run.breach) return;
    $("only-chain").setAttribute("aria-pressed", String($("lines").classList.toggle("only-chain")));
    draw();
    show(current);
  },
  t() {
    const { style } = document.documentElement;
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
  },
};
Object.assign(KEYS, { j: KEYS.ArrowDown, k: KEYS.ArrowUp, l: KEYS.ArrowRight, h: KEYS.ArrowLeft });

// The step named in the address, or else the last, which is where the trouble shows.
const addressed = () => (/^#\d+$/.test(location.hash) ? Number(location.hash.slice(1)) : steps.length - 1);

build();
show(addressed());
$("lines").focus({ preventScroll: true });
new ResizeObserver(draw).observe($("lines"));
addEventListener("hashchange", () => show(addressed()));
$("everything").addEventListener("toggle", showInventory);
for (const button of document.querySelectorAll("[data-key]")) button.addEventListener("click", KEYS[button.dataset.key]);
document.querySelector("[data-key=d]").parentElement.hidden = slips.length === 0;
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  // With the focus on the panel itself, these keys scroll it.
  if (event.target.matches("aside") && /^(Arrow(Up|Down)|Home|End)$/.test(event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
  // The focus may have been on something that this step replaced.
  if (document.activeElement === document.body) $("lines").focus({ preventScroll: true });
});
