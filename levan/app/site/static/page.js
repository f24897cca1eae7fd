// The list of runs, the run that is chosen, and the view of it that the address names. The server is asked every second.
import { $, OFFLINE, action, ask, linkTo, make, route, runPath, showMessage, shown, whenChanged } from "./common.js";
import { setCorrections } from "./corrections.js";
import { detect, showDetectors } from "./trial.js";
import { verdictElements } from "./verdict.js";
import { VIEWS } from "./views.js";

const TITLES = { variations: "Variations", mistakes: "Mistakes", phrases: "Phrases", corrections: "Corrections", try: "Try a photo" };

let listing = null;
let view = { id: null };
const scrolls = new Map(); // where the reader left each view

const isBusy = (run) => ["queued", "running"].includes(run.state);
const chosenRun = () => listing.runs.find((run) => run.name === route()[0]) ?? listing.runs.at(-1) ?? null;
const stateOf = (run) => (run.state === "running" ? (run.is_relearning ? "relearning" : "learning") : run.state);

function drawListing() {
  $("no-runs").hidden = listing.runs.length > 0;
  whenChanged($("runs"), [listing.runs, shown.run?.name], () =>
    listing.runs.map((run) => {
      const folder = run.name.replaceAll("_", " ") !== run.concept && make("small", { className: "quiet" }, run.name);
      const state = run.state !== "done" && make("small", { className: `state ${run.state}` }, stateOf(run));
      const properties = { href: linkTo(run.name), ariaCurrent: String(run.name === shown.run.name) };
      return make("li", {}, make("a", properties, make("span", {}, run.concept, folder), state));
    }),
  );
}

function drawRun(run, details) {
  document.title = `${run.concept} · levan`;
  $("concept").textContent = run.concept;
  $("features").textContent = { hog: "HOG", deep: "deep" }[shown.results?.features] ?? "";
  Object.assign($("state"), { textContent: stateOf(run), className: `state ${run.state}` });
  $("stop").hidden = !isBusy(run);
  const canLearn = !isBusy(run) && (run.state !== "done" || Boolean(shown.results));
  Object.assign($("relearn"), { hidden: !canLearn, textContent: details.has_model ? "Relearn" : "Resume" });
  Object.assign($("report"), { hidden: !details.has_report, href: `${runPath()}/report` });
  Object.assign($("model"), { hidden: !details.has_model, href: `${runPath()}/model` });

  const lastLine = details.log.at(-1) ?? "";
  const status = { queued: "Waiting for its turn.", running: lastLine || "Starting.", failed: lastLine }[run.state];
  $("activity").hidden = run.state === "done";
  Object.assign($("status"), { textContent: status ?? "", className: run.state });
  $("progress").hidden = run.state !== "running";
  whenChanged($("log"), details.log, () => [details.log.join("\n")]);
  whenChanged($("verdict"), [run.name, shown.results?.version], () => (details.has_model && shown.results ? verdictElements(shown.results) : []));
}

function chosenTab() {
  const tab = route()[1];
  return !shown.results ? "try" : Object.hasOwn(TITLES, tab) ? tab : "variations";
}

function drawTabs() {
  const { results, corrections, run } = shown;
  const counts = { variations: results?.variations.length, phrases: results?.phrases.length, corrections: corrections?.entries.length };
  whenChanged($("tabs"), [run?.name, chosenTab(), counts], () =>
    (results ? Object.keys(TITLES) : ["try"]).map((tab) => {
      const count = counts[tab] > 0 && make("small", { className: "quiet" }, ` ${counts[tab]}`);
      return make("a", { href: linkTo(run?.name ?? "", tab), ariaCurrent: String(tab === chosenTab()) }, TITLES[tab], count);
    }),
  );
  $("unlearned").hidden = !corrections?.is_unlearned || isBusy(run);
}

async function drawView() {
  const [tab, key] = [chosenTab(), route()[2]];
  const id = JSON.stringify([shown.run?.name, shown.results?.version, tab, key]);
  if (id === view.id) return;
  scrolls.set(view.id, scrollY);
  view = { id, run: shown.run?.name, ...(await VIEWS[tab]?.(key)) };
  view.update?.();
  $("editor").close();
  $("view").replaceChildren(...(view.elements ?? []));
  $("trial").hidden = tab !== "try";
  $("notice").textContent = shown.results?.notice ?? "";
  scrollTo(0, scrolls.get(id) ?? Math.min(scrollY, $("tabs").offsetTop - 16));
}

async function load() {
  const isFirst = !listing;
  listing = await ask("/runs");
  if (isFirst) {
    $("learn").features.querySelector(`[value=${listing.features}]`).defaultSelected = true;
    if (listing.images) $("learn").images.placeholder = `Those in ${listing.images}`;
  }
  const run = chosenRun();
  const details = run && (await ask(runPath(run)));
  const isSame = run?.name === shown.run?.name && details?.results === (shown.results?.version ?? null);
  if (!isSame) {
    const part = (name) => ask(`${runPath(run)}/${name}`).catch((error) => showMessage(error.message) ?? null);
    const results = details?.results ? await part("results") : null;
    const corrections = results && ((await part("corrections")) ?? { entries: [] });
    Object.assign(shown, { run, results, corrections });
    // Variations are numbered anew by each relearning.
    if (run && run.name === view.run && route()[1] === "variations") history.replaceState(null, "", linkTo(run.name));
    view.update = null;
  } else if (shown.results && details.corrections !== shown.corrections.version) {
    setCorrections(await ask(`${runPath(run)}/corrections`));
  }
  shown.run = run;
  drawListing();
  $("run").hidden = !run;
  if (run) drawRun(run, details);
  drawTabs();
  await drawView();
  await showDetectors(listing);
  if ($("message").textContent === OFFLINE) showMessage("");
}

// One at a time, or an older answer could be drawn over a newer one.
let loading = Promise.resolve();
const refresh = () => (loading = loading.then(load).catch((error) => showMessage(error.message)));
const post = (path) => ask(`${runPath()}/${path}`, { method: "POST" }).then(refresh);

async function deleteRun(run) {
  $("question-title").textContent = `Delete the run of “${run.concept}”?`;
  $("question").returnValue = "";
  $("question").showModal();
  await new Promise((resolve) => ($("question").onclose = resolve));
  if ($("question").returnValue !== "delete") return;
  await (loading = loading.then(async () => {
    const { left } = await ask(runPath(run), { method: "DELETE" }).catch((error) => showMessage(error.message) ?? { left: [] });
    if (left.length) showMessage(`The run is deleted. Files of yours are still in its folder: ${left.join(", ")}.`, false);
  }));
  await refresh();
}

$("learn").onsubmit = action(async ({ target: form }) => {
  const { name } = await ask("/runs", { method: "POST", body: new URLSearchParams(new FormData(form)) });
  form.reset();
  form.querySelector("details").open = false;
  location.hash = linkTo(name);
});
$("relearn").onclick = $("unlearned").lastChild.onclick = action(() => post("learn").then(() => scrollTo(0, 0)));
$("stop").onclick = action(() => post("stop"));
$("delete").onclick = action(() => deleteRun(shown.run));
document.ondragover = (event) => event.preventDefault();
document.ondrop = action(async ({ dataTransfer: { files: [file] } }) => {
  if (!file) return;
  location.hash = linkTo(shown.run?.name ?? "", "try");
  await detect(file);
});
document.addEventListener("corrected", () => {
  view.update?.();
  drawTabs();
});
window.onhashchange = refresh;
history.replaceState(null, "", `/${location.hash}`); // the token has become a cookie, and stays out of screenshots

(async function poll() {
  await refresh();
  setTimeout(poll, 1000);
})();
