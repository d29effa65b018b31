// Folds, pans and zooms a tree whose boxes and branches come ready drawn.
"use strict";

const MARGIN = 24;
const SMALLEST_OPENING_SCALE = 0.6;
const LARGEST_SCALE = 4;
const DRAG_DISTANCE = 4;

const canvas = document.getElementById("tree");
const view = document.getElementById("view");
const camera = { x: 0, y: 0, scale: 1 };

// In preorder, so a parent comes before its children.
const boxes = JSON.parse(document.getElementById("boxes").textContent);
for (const box of boxes) box.parent = boxes[box.parent];
const foldable = new Map();

// Closes up the boxes in view, as _stack in layout.py does. Nothing ever moves sideways.
function restack() {
  for (const box of boxes) {
    box.isShown = !box.parent || (box.parent.isShown && !box.parent.isFolded);
    if (box.isShown && !box.element) create(box);
    box.element?.classList.toggle("hidden", !box.isShown);
    box.branch?.classList.toggle("hidden", !box.isShown);
    box.below = 0;
  }
  const shown = boxes.filter((box) => box.isShown);
  for (const box of shown.toReversed()) {
    box.band = Math.max(box.room, box.below);
    if (box.parent) box.parent.below += box.band;
  }
  for (const box of shown) {
    box.middle = (box.parent?.nextTop ?? 0) + box.band / 2;
    box.nextTop = box.middle - box.below / 2;
    if (box.parent) box.parent.nextTop += box.band;
    update(box);
  }
}

function append(layerId, markup) {
  const layer = document.getElementById(layerId);
  layer.insertAdjacentHTML("beforeend", markup);
  return layer.lastElementChild;
}

function create(box) {
  box.element = append("cards", box.markup);
  if (box.parent) box.branch = append("branches", box.branchMarkup);
  if (!box.isLeaf) {
    foldable.set(box.element, box);
    box.element.setAttribute("tabindex", 0);
    box.element.setAttribute("role", "button");
  }
}

function update({ element, branch, parent, left, middle, outlet, route, isLeaf, isFolded }) {
  element.setAttribute("transform", `translate(${left} ${middle})`);
  element.classList.toggle("folded", isFolded);
  if (!isLeaf) element.setAttribute("aria-expanded", !isFolded);
  branch?.setAttribute("d", route.replaceAll("FROM", parent.middle + outlet).replaceAll("TO", middle));
}

function openAllBelow(top) {
  const subtree = new Set([top]);
  for (const box of boxes) if (subtree.has(box.parent)) subtree.add(box);
  for (const box of subtree) box.isFolded = false;
}

// The box stays where it is on the screen, and the rest of the tree makes way.
function toggle(event) {
  const box = foldable.get(event.target.closest(".box"));
  if (!box) return;
  const before = box.middle;
  if (event.shiftKey) openAllBelow(box);
  else box.isFolded = !box.isFolded;
  restack();
  pan(0, (before - box.middle) * camera.scale);
}

function pan(dx, dy) {
  camera.x += dx;
  camera.y += dy;
  view.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
}

// The point (x, y) of the canvas stays put.
function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const change = Math.min(factor, LARGEST_SCALE / camera.scale);
  camera.scale *= change;
  pan((x - camera.x) * (1 - change), (y - camera.y) * (1 - change));
}

function fit(smallestScale) {
  const { width, height } = view.getBBox();
  const across = (canvas.clientWidth - 2 * MARGIN) / width;
  const down = (canvas.clientHeight - 2 * MARGIN) / height;
  camera.scale = Math.max(Math.min(across, down, 1.25), smallestScale);
  camera.x = Math.max((canvas.clientWidth - width * camera.scale) / 2, MARGIN);
  camera.y = canvas.clientHeight / 2 - boxes[0].middle * camera.scale;
  pan(0, 0);
}

let grip = null;
canvas.addEventListener("pointerdown", (event) => {
  if (event.button === 0) grip = { x: event.clientX, y: event.clientY, isDrag: false };
});
addEventListener("pointermove", (event) => {
  if (!grip || !event.isPrimary) return;
  const [dx, dy] = [event.clientX - grip.x, event.clientY - grip.y];
  if (!grip.isDrag && Math.hypot(dx, dy) < DRAG_DISTANCE) return;
  grip = { x: event.clientX, y: event.clientY, isDrag: true };
  pan(dx, dy);
});
addEventListener("pointerup", (event) => {
  if (grip && !grip.isDrag) toggle(event);
  grip = null;
});
addEventListener("pointercancel", () => (grip = null));
canvas.addEventListener("keydown", (event) => {
  if (event.key === "Enter" || event.key === " ") toggle(event);
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { left, top } = canvas.getBoundingClientRect();
  zoom(Math.exp(-event.deltaY / 500), event.clientX - left, event.clientY - top);
}, { passive: false });
document.getElementById("zoom-in").addEventListener("click", () => zoom(1.25));
document.getElementById("zoom-out").addEventListener("click", () => zoom(0.8));
document.getElementById("fit").addEventListener("click", () => fit(0));

restack();
fit(SMALLEST_OPENING_SCALE);
