// Text from users and from the web is only ever set as textContent.
const $ = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const OFFLINE = "The server does not answer. Start levan serve again, and its runs will go on.";

let listing = { runs: [], detectors: [] };
let photo = null;
let turn = 0;
const drawn = new Map();

// Redrawing what has not changed would close menus and lose the reader's place.
function whenChanged(part, value, draw) {
  if (drawn.get(part) === JSON.stringify(value)) return;
  drawn.set(part, JSON.stringify(value));
  draw();
}

function showError(text) {
  $("error").textContent = text;
  $("error").hidden = !text;
}

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => Promise.reject(new Error(OFFLINE)));
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const action = (work) => async (event) => {
  event.preventDefault();
  showError("");
  await work(event).catch((error) => showError(error.message));
};

const linkTo = (name) => `#${encodeURIComponent(name)}`;
const pathOf = (run) => `/runs/${encodeURIComponent(run.name)}`;
const chosenRun = () => listing.runs.find((run) => linkTo(run.name) === location.hash) ?? listing.runs.at(-1);
const titleOf = (run) => (["", "noun"].includes(run.pos) ? run.concept : `${run.concept} (${run.pos})`);

function drawListing(chosen) {
  $("no-runs").hidden = listing.runs.length > 0;
  whenChanged("runs", [listing.runs, chosen?.name], () => {
    const items = listing.runs.map((run) => {
      const state = make("span", { className: `state ${run.state}` }, run.state);
      const link = make("a", { href: linkTo(run.name), ariaCurrent: String(run === chosen) }, titleOf(run), state);
      return make("li", {}, link);
    });
    $("runs").replaceChildren(...items);
  });
  whenChanged("detectors", listing.detectors, () => {
    const before = $("detector").value;
    const options = listing.detectors.map((id) => {
      return new Option(id.replace(/^(\w+)\/(.*)/, "$2 ($1)"), id, false, id === before);
    });
    $("detector").replaceChildren(...(options.length ? options : [new Option("No detector yet", "")]));
  });
}

function drawRun(run, details) {
  const isBusy = ["queued", "running"].includes(run.state);
  const lastLine = details.log.at(-1) ?? "";
  $("concept").textContent = titleOf(run);
  Object.assign($("state"), { textContent: run.state, className: `state ${run.state}` });
  $("stop").hidden = !isBusy;
  $("resume").hidden = isBusy || run.state === "done";
  Object.assign($("model"), { hidden: !details.model, href: `${pathOf(run)}/model` });
  const status = { queued: "Waiting for its turn.", running: lastLine || "Starting.", failed: lastLine }[run.state];
  Object.assign($("status"), { textContent: status ?? "", className: run.state });
  const [, done, total] = details.log.slice(-5).map((line) => line.match(/: (\d+) of (\d+)$/)).findLast(Boolean) ?? [];
  $("progress").hidden = run.state !== "running";
  if (total) $("progress").value = done / total;
  else $("progress").removeAttribute("value");
  whenChanged("log", details.log, () => ($("log").textContent = details.log.join("\n")));
  $("learned").hidden = !details.variations.length;
  whenChanged("variations", details.variations, () => {
    const items = details.variations.map(([phrase, count]) => {
      return make("li", {}, phrase, make("span", { className: "quiet" }, ` ${counted(count, "component")}`));
    });
    $("variations").replaceChildren(...items);
  });
  $("report").hidden = !details.report;
  whenChanged("report", [run.name, run.state, details.report], () => {
    if (details.report) $("report").src = `${pathOf(run)}/report`;
  });
}

async function refresh() {
  try {
    listing = await ask("/runs");
    const run = chosenRun();
    drawListing(run);
    const details = run && (await ask(pathOf(run)));
    if (run?.name !== chosenRun()?.name) return;
    if (run) drawRun(run, details);
    $("run").hidden = !run;
    if ($("error").textContent === OFFLINE) showError("");
  } catch (error) {
    showError(error.message);
  }
}

async function learn(fields) {
  const { name } = await ask("/runs", { method: "POST", body: new URLSearchParams(fields) });
  location.hash = linkTo(name);
  await refresh();
}

async function detect(file) {
  photo = file ?? photo;
  if (!photo) return;
  const mine = ++turn;
  $("result").hidden = true;
  if (!$("detector").value) throw new Error("There is no detector yet. Learn a concept first.");
  if (photo.size > listing.max_upload_bytes) {
    throw new Error(`A photo may have at most ${listing.max_upload_bytes / 1e6} MB.`);
  }
  const query = new URLSearchParams({ detector: $("detector").value });
  const { picture, found } = await ask(`/detect?${query}`, { method: "POST", body: photo });
  if (mine !== turn) return;
  $("picture").src = picture;
  $("summary").textContent = found.length ? counted(found.length, "detection") : "Nothing found.";
  const items = found.map(({ label, phrase, score }) => make("li", {}, `${phrase || label}, score ${score.toFixed(2)}`));
  $("found").replaceChildren(...items);
  $("result").hidden = false;
}

$("learn").onsubmit = action((event) => learn(new FormData(event.target)).then(() => event.target.reset()));
$("resume").onclick = action(() => learn({ concept: chosenRun().concept, pos: chosenRun().pos }));
$("stop").onclick = action(() => ask(`${pathOf(chosenRun())}/stop`, { method: "POST" }).then(refresh));
$("photo").onchange = action((event) => detect(event.target.files[0]));
$("detector").onchange = action(() => detect());
document.ondragover = (event) => event.preventDefault();
document.ondrop = action((event) => detect(event.dataTransfer.files[0]));
window.onhashchange = refresh;

(async function poll() {
  await refresh();
  setTimeout(poll, 1000);
})();
