// One photo at a time, large, with boxes to drag. A box is x1, y1, x2, y2 as fractions of the photo.
import { $, action, button, make, picturePath } from "./common.js";
import { boxElement, correct, decisionButtons, placeBox, standing } from "./corrections.js";

const CORNERS = { "top-left": [0, 1], "top-right": [2, 1], "bottom-left": [0, 3], "bottom-right": [2, 3] };
const KEYS = { a: ".accept", r: ".reject", f: ".alarm", ArrowLeft: "#previous", ArrowRight: "#next", u: ".undo" };
const LEAST_PIXELS = 8; // a shorter drag is a click

let items = [];
let place = 0;

export function openEditor(list, index) {
  items = list;
  $("editor").showModal();
  show(index);
}

function show(index) {
  place = index;
  const item = items[place];
  const image = make("img", { src: picturePath(`photos/${item.photo}`, "&large"), alt: item.name, draggable: false });
  image.onload = () => $("canvas").style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  $("canvas").replaceChildren(image);
  $("editor-title").textContent = item.phrase || item.name;
  $("editor-place").textContent = `${place + 1} of ${items.length}`;
  $("previous").disabled = place === 0;
  $("next").disabled = place === items.length - 1;
  const source = item.page && make("a", { href: item.page, target: "_blank", rel: "noopener noreferrer" }, "source");
  $("editor-credit").replaceChildren(`${item.credit || item.name} `, source);
  drawDecision();
}

function drawDecision() {
  if (!$("editor").open) return;
  const item = items[place];
  const { boxes, focus, decision } = standing(item);
  const elements = boxes.map((box, index) => {
    const element = boxElement(box, focus !== null && index !== focus);
    const handles = Object.keys(CORNERS).map((corner) => make("span", { className: `handle ${corner}` }));
    const remove = button("×", () => save(boxes.toSpliced(index, 1)), { ariaLabel: "Remove this box", className: "remove" });
    element.append(...handles, remove);
    element.dataset.index = index;
    return element;
  });
  $("canvas").replaceChildren($("canvas").firstChild, ...elements);
  $("editor").dataset.decision = $("editor-decision").textContent = decision;
  $("editor-actions").replaceChildren(...decisionButtons(item, () => items[place] === item && step(1)));
}

const step = (by) => items[place + by] && show(place + by);
const save = (boxes) => correct({ kind: "set boxes", photo: items[place].photo, boxes }).finally(drawDecision);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// The box after a drag: by a corner if `edges` names one, and otherwise moved whole within the photo.
function dragged(box, edges, [dx, dy]) {
  if (!edges) {
    const shift = [clamp(dx, -box[0], 1 - box[2]), clamp(dy, -box[1], 1 - box[3])];
    return box.map((edge, index) => edge + shift[index % 2]);
  }
  const [x1, y1, x2, y2] = box.map((edge, index) => clamp(edge + (edges.includes(index) ? [dx, dy][index % 2] : 0), 0, 1));
  return [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
}

$("canvas").onpointerdown = (down) => {
  if (down.button !== 0 || down.target.closest("button")) return;
  const canvas = $("canvas");
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const [x, y] = [(down.clientX - left) / width, (down.clientY - top) / height];
  const boxes = [...standing(items[place]).boxes];
  const grabbed = down.target.closest(".box");
  const index = grabbed ? Number(grabbed.dataset.index) : boxes.length;
  const start = boxes[index] ?? [x, y, x, y];
  const edges = grabbed ? CORNERS[down.target.classList[1]] : CORNERS["bottom-right"];
  const element = grabbed ?? canvas.appendChild(boxElement(start));
  const moved = (event) => [event.clientX - down.clientX, event.clientY - down.clientY];
  const boxAt = (event) => dragged(start, edges, [moved(event)[0] / width, moved(event)[1] / height]);
  const end = () => (canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null);

  canvas.setPointerCapture(down.pointerId);
  canvas.onpointermove = (event) => placeBox(element, boxAt(event));
  canvas.onpointercancel = () => end() ?? drawDecision();
  canvas.onpointerup = action(async (event) => {
    end();
    const [x1, y1, x2, y2] = (boxes[index] = boxAt(event));
    const isBox = Math.min((x2 - x1) * width, (y2 - y1) * height) >= LEAST_PIXELS;
    await (isBox && Math.hypot(...moved(event)) > 2 ? save(boxes) : drawDecision());
  });
};

$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("close").onclick = () => $("editor").close();
document.addEventListener("corrected", drawDecision);
document.addEventListener("keydown", (event) => {
  const selector = KEYS[event.key] ?? KEYS[event.key?.toLowerCase()];
  if ($("editor").open && selector && !(event.ctrlKey || event.metaKey || event.altKey)) $("editor").querySelector(selector)?.click();
});
