// The verdict's figures, each beside that of the detector before the last relearning.
import { counted, make, percent } from "./common.js";

const FIGURES = [
  { name: "found", title: "of its photos found", text: percent, better: 1 },
  { name: "found_small", title: "found when small", text: percent, better: 1 },
  { name: "false_alarms", title: "false alarms a photo", text: (count) => count.toFixed(2), better: -1 },
  { name: "steadiness", title: "steadiness of boxes", text: percent, better: 1 },
];

function change(now, before, text, better) {
  if (before == null) return null;
  if (text(now) === text(before)) return make("small", { className: "quiet" }, "no change");
  const className = (now - before) * better > 0 ? "better" : "worse";
  return make("small", { className }, `${now > before ? "▲" : "▼"} from ${text(before)}`);
}

export function verdictElements({ verdict, earlier_verdict: earlier }) {
  if (!verdict) return [make("p", { className: "quiet" }, "This run has no verdict. Learning it again gives one.")];
  const advice = make("ul", { className: "advice" }, ...verdict.advice.map((line) => make("li", {}, line)));
  if (verdict.grade === "unknown") return [make("p", {}, "There are too few photos to judge this detector."), advice];
  const before = earlier?.grade === "unknown" ? null : earlier;
  const points = ({ score }) => Math.round(100 * score);
  const was = before && make("small", {}, `was ${before.grade}, ${points(before)}`);
  const grade = make("div", { className: `grade ${verdict.grade}` }, make("b", {}, verdict.grade), `${points(verdict)} out of 100`, was);
  const tiles = FIGURES.filter(({ name }) => verdict[name] !== null).map(({ name, title, text, better }) =>
    make("div", {}, make("b", {}, text(verdict[name])), title, change(verdict[name], before?.[name], text, better)),
  );
  const background = verdict.n_background ? ` and ${counted(verdict.n_background, "background photo")}` : "";
  const basis = `On ${counted(verdict.n_photos, "photo")}${background} that it did not train on.`;
  return [make("div", { className: "figures" }, grade, ...tiles), make("small", { className: "quiet" }, basis), advice];
}
