// The views of a run's results. Each gives its elements, and a function that brings them in line with the corrections.
import { ask, button, counted, linkTo, make, picturePath, runPath, shown, whenChanged } from "./common.js";
import { boxElement, correct, decisionButtons, lastCorrection, standing, undo } from "./corrections.js";
import { openEditor } from "./editor.js";

const MISTAKES = {
  "false-alarms": ["False alarms", "What it takes for the concept in background photos, the most confident first."],
  misses: ["Misses", "Photos in which it finds nothing, with its best guess. Open one to put the box right."],
  unboxed: ["Not used", "Photos in which learning found no box. Open one to draw it."],
};
const FILTER_ABOVE = 12; // entries

const quiet = (text) => make("p", { className: "quiet" }, text);
const phraseDrop = (name) => lastCorrection((each) => each.kind === "drop phrase" && each.phrase === name);
const variationDrop = (key) => lastCorrection((each) => each.keys?.includes(key));
const dropButton = (entry, text, order) => (entry ? button("Undo", () => undo(entry)) : button(text, () => correct(order)));

// Hides the elements whose words lack what is typed.
function filterBox(elements, words) {
  const input = make("input", { type: "search", placeholder: "Filter by phrase", ariaLabel: "Filter by phrase", className: "end" });
  input.oninput = () => {
    const wanted = input.value.trim().toLowerCase();
    elements.forEach((element, index) => (element.hidden = !words[index].toLowerCase().includes(wanted)));
  };
  return elements.length > FILTER_ABOVE && input;
}

function variationList() {
  const variations = shown.results.variations.toSorted((a, b) => a.phrase.localeCompare(b.phrase) || b.count - a.count);
  if (!variations.length) return { elements: [quiet("Nothing was learned. Phrases gives the reason for each.")] };
  const cards = variations.map(({ key, phrase, count }) => {
    const cover = make("img", { loading: "lazy", src: picturePath(`groups/${key}/cover`), alt: "", width: 322, height: 242 });
    const caption = make("span", {}, make("b", { title: phrase }, phrase), make("small", { className: "quiet" }, counted(count, "instance")));
    return make("a", { className: "variation", href: linkTo(shown.run.name, "variations", key) }, cover, caption);
  });
  const filter = filterBox(cards, variations.map((each) => each.phrases.join("\n")));
  const intro = make("div", { className: "row" }, quiet("The ways in which it looks. Open one to check and correct its boxes."), filter);
  const update = () => {
    variations.forEach(({ key, phrase }, index) => cards[index].classList.toggle("dropped", Boolean(variationDrop(key) ?? phraseDrop(phrase))));
  };
  return { elements: [intro, make("div", { className: "grid covers" }, ...cards)], update };
}

async function photoGrid(key) {
  const { items } = await ask(`${runPath()}/groups/${encodeURIComponent(key)}`);
  const cards = items.map((item, index) => {
    const boxes = make("span", {});
    const image = make("img", { loading: "lazy", src: picturePath(`photos/${item.photo}`), alt: item.name });
    const frame = make("span", { className: "frame" }, image, boxes);
    image.onload = () => frame.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
    const opener = button(frame, () => openEditor(items, index), { className: "stage", ariaLabel: `Edit the boxes of ${item.name}` });
    const footer = make("div", { className: "choices" });
    const label = make("small", { className: "score", title: "Score" }, item.score?.toFixed(2) ?? item.note);
    return { item, boxes, footer, element: make("figure", {}, opener, label, footer) };
  });
  const update = () => {
    for (const { item, boxes, footer, element } of cards) {
      const now = standing(item);
      element.dataset.decision = now.decision;
      whenChanged(boxes, now.boxes, () => now.boxes.map((box, index) => boxElement(box, now.focus !== null && index !== now.focus)));
      whenChanged(footer, [now, now.entry && shown.corrections.version], () => {
        return [...(now.entry ? [make("span", {}, now.decision)] : []), ...decisionButtons(item)];
      });
    }
  };
  return { grid: make("div", { className: "grid photos" }, ...cards.map((card) => card.element)), update };
}

async function variation({ key, phrase, phrases, count }) {
  const photos = await photoGrid(key);
  const actions = make("div", { className: "row end" });
  const back = make("a", { href: linkTo(shown.run.name, "variations"), className: "button", ariaLabel: "All variations" }, "←");
  const update = () => {
    const order = { kind: "drop component", key, version: shown.results.version };
    const dropped = variationDrop(key) ?? phraseDrop(phrase);
    const choices = [dropButton(dropped, "Drop this variation", order)];
    if (!dropped) choices.push(dropButton(null, "Drop the whole phrase", { kind: "drop phrase", phrase }));
    actions.replaceChildren(dropped ? "Dropped" : "", ...choices);
    photos.grid.classList.toggle("dropped", Boolean(dropped));
    photos.update();
  };
  const sources = phrases.length > 1 ? ` from ${phrases.join(", ")}` : "";
  const intro = quiet(`${counted(count, "instance")}${sources}, the least certain first. Click a photo to drag its box.`);
  return { elements: [make("div", { className: "row" }, back, make("h3", {}, phrase), actions), intro, photos.grid], update };
}

async function mistakes(chosen) {
  const counts = shown.results.mistakes;
  const keys = Object.keys(MISTAKES);
  const key = keys.includes(chosen) ? chosen : (keys.find((each) => counts[each]) ?? keys[0]);
  const links = keys.map((each) => {
    const properties = { className: "button", href: linkTo(shown.run.name, "mistakes", each), ariaCurrent: String(each === key) };
    return make("a", properties, `${MISTAKES[each][0]} `, make("span", { className: "quiet" }, counts[each]));
  });
  const { grid, update } = await photoGrid(key);
  const { verdict } = shown.results;
  const tried = { "false-alarms": verdict?.n_background, misses: verdict?.n_photos, unboxed: true }[key];
  const text = counts[key] ? MISTAKES[key][1] : tried ? "None." : "Not counted: no such photos were kept back.";
  return { elements: [make("div", { className: "row" }, ...links), quiet(text), grid], update };
}

function phraseList() {
  const phrases = shown.results.phrases.toSorted((a, b) => (b.fate === "learned") - (a.fate === "learned"));
  const rows = phrases.map(({ name, fate, detail }) => {
    const outcome = make("span", { className: fate === "learned" ? "better" : "quiet" }, detail ? `${fate}: ${detail}` : fate);
    return make("li", {}, make("b", {}, name), outcome, make("span", { className: "end" }));
  });
  const update = () => {
    phrases.forEach(({ name }, index) => {
      const entry = phraseDrop(name);
      rows[index].classList.toggle("dropped", Boolean(entry));
      whenChanged(rows[index].lastChild, Boolean(entry) && shown.corrections.version, () => [dropButton(entry, "Drop", { kind: "drop phrase", phrase: name })]);
    });
  };
  const intro = make("div", { className: "row" }, quiet("Drop a phrase that means something else."), filterBox(rows, phrases.map((each) => each.name)));
  return { elements: [intro, make("ul", { className: "lines" }, ...rows)], update };
}

function correctionList() {
  const list = make("ul", { className: "lines" });
  const update = () => {
    const rows = shown.corrections.entries.toReversed().map((entry) => {
      const photo = entry.photo && make("img", { loading: "lazy", src: picturePath(`photos/${entry.photo}`), alt: "" });
      return make("li", {}, photo, make("span", {}, entry.text), button("Undo", () => undo(entry), { className: "end" }));
    });
    list.replaceChildren(...(rows.length ? rows : [make("li", { className: "quiet" }, "None yet.")]));
  };
  return { elements: [quiet("Newest first. They are kept in the run's corrections.json."), list], update };
}

export const VIEWS = {
  variations: (key) => {
    const chosen = shown.results.variations.find((each) => each.key === key);
    return chosen ? variation(chosen) : variationList();
  },
  mistakes,
  phrases: phraseList,
  corrections: correctionList,
};
