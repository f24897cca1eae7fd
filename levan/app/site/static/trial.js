// Trying a detector on a photo.
import { $, action, ask, button, counted, make, percent, runPath, shown, whenChanged } from "./common.js";

let photo = null;
let trial = null;
let turn = 0;
let maxBytes = Infinity;
let followed = null;

// The detector is that of the concept which is shown, until another is picked. A new version of it is tried at once.
export async function showDetectors(listing) {
  maxBytes = listing.max_upload_bytes;
  const before = $("detector").value;
  whenChanged($("detector"), listing.detectors, () =>
    listing.detectors.map((id) => new Option(id.replace(/^([^/]+)\/(.*)/, "$2 ($1)"), id, false, id === before)),
  );
  const own = `learned/${shown.run?.name}`;
  const version = `${own} ${shown.results?.version}`;
  if (!listing.detectors.includes(own) || version === followed) return;
  followed = version;
  $("detector").value = own;
  await detect();
}

export async function detect(file) {
  photo = file ?? photo;
  if (!photo) return;
  const mine = ++turn;
  const [detector, chosen] = [$("detector").value, photo];
  $("result").hidden = true;
  photo = null; // until it proves to be one
  if (chosen.size > maxBytes) throw new Error(`A photo may have at most ${maxBytes / 1e6} MB.`);
  const answer = await ask(`/detect?${new URLSearchParams({ detector })}`, { method: "POST", body: chosen });
  if (mine !== turn) return;
  photo = chosen;
  if (answer.is_calibrated !== trial?.is_calibrated) {
    const range = answer.is_calibrated ? { min: 0.01, max: 0.99 } : { min: -1.1, max: 2 };
    Object.assign($("least"), range, { step: 0.01, value: answer.is_calibrated ? 0.5 : answer.threshold });
  }
  trial = { ...answer, detector, marked: new Set() };
  drawTrial();
  $("result").hidden = false;
}

function falseAlarmButton(row) {
  if (trial.detector !== `learned/${shown.run?.name}` || !shown.results) return null;
  if (trial.marked.has(row)) return make("span", { className: "end worse" }, "false alarm");
  const mark = async () => {
    await ask(`${runPath()}/false-alarms/${trial.trial}/${row}`, { method: "POST" });
    trial.marked.add(row);
    drawTrial();
  };
  return button("False alarm", mark, { className: "end" });
}

function drawTrial() {
  const least = $("least").valueAsNumber;
  const text = trial.is_calibrated ? percent : (score) => score.toFixed(2);
  $("cut-name").textContent = trial.is_calibrated ? "Least confidence" : "Least score";
  $("cut-value").textContent = text(least);
  $("picture").src = `/trials/${trial.trial}/picture?least=${least}`;
  const rows = trial.found.flatMap(({ phrase, value }, row) => {
    return value >= least ? [make("li", {}, make("b", {}, text(value)), phrase, falseAlarmButton(row))] : [];
  });
  const best = trial.found.length ? ` The best guess has ${text(trial.found[0].value)}.` : "";
  $("summary").textContent = rows.length ? counted(rows.length, "detection") : `Nothing found.${best}`;
  $("found").replaceChildren(...rows);
}

$("least").oninput = drawTrial;
$("photo").onchange = action((event) => detect(event.target.files[0]));
$("detector").onchange = action(() => detect());
