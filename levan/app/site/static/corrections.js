// Sending corrections, and what those that are saved say of a photo.
import { ask, button, make, runPath, shown } from "./common.js";

export function setCorrections(corrections) {
  shown.corrections = corrections;
  document.dispatchEvent(new Event("corrected"));
}

// Corrections go one after the other, so that the last answer is the newest.
let last = Promise.resolve();
export function correct(order) {
  const run = shown.run;
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(order) };
  last = last.catch(() => {}).then(() => ask(`${runPath(run)}/corrections`, options));
  return last.then((corrections) => run.name === shown.run?.name && setCorrections(corrections));
}

export const lastCorrection = (test) => shown.corrections?.entries.findLast(test);
export const undo = (entry) => correct({ kind: "undo", index: shown.corrections.entries.indexOf(entry), text: entry.text });

const DECISIONS = { "set boxes": "accepted", "drop photo": "rejected", "false alarm": "false alarm" };

// The last word on a photo, and its boxes as they now stand.
export function standing(item) {
  // A false alarm is about one box, and a relearning may have found another since.
  const isItsBox = (box) => item.boxes.some((other) => other.every((edge, index) => Math.abs(edge - box[index]) < 0.02));
  const entry = lastCorrection((each) => each.photo === item.photo && (each.kind !== "false alarm" || each.boxes?.some(isItsBox)));
  const fixed = lastCorrection((each) => each.photo === item.photo && each.kind === "set boxes")?.boxes;
  const isEmptied = entry?.kind === "set boxes" && !fixed?.length;
  const decision = isEmptied ? "background" : (DECISIONS[entry?.kind] ?? "");
  return { entry, decision, boxes: fixed ?? item.boxes, focus: fixed ? null : item.focus };
}

// The buttons for a photo. `after` runs once a decision is saved.
export function decisionButtons(item, after = () => {}) {
  const { entry, boxes, focus } = standing(item);
  if (entry) return [button("Undo", () => undo(entry), { className: "undo" })];
  const choice = (text, title, className, order) =>
    button(text, () => correct({ photo: item.photo, ...order }).then(after), { title, className });
  return [
    boxes.length > 0 && choice("Accept", "The boxes are right, and none is missing", "accept", { kind: "set boxes", boxes }),
    choice("Reject", "Leave this photo out", "reject", { kind: "drop photo" }),
    focus !== null && choice("False alarm", "Learn that this box is wrong", "alarm", { kind: "false alarm", boxes: [boxes[focus]] }),
  ].filter(Boolean);
}

export function placeBox(element, [x1, y1, x2, y2]) {
  const [left, top, width, height] = [x1, y1, x2 - x1, y2 - y1].map((share) => `${100 * share}%`);
  Object.assign(element.style, { left, top, width, height });
  return element;
}

export const boxElement = (box, isFaint) => placeBox(make("span", { className: isFaint ? "box faint" : "box" }), box);
