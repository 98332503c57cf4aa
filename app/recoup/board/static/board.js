// Keeps the parts marked data-live up to date. Every page works without it.
"use strict";

const POLL_MS = 1500;
const byId = (id) => document.getElementById(id);
const served = new Map(); // each part as the server last gave it, to tell what has changed
let revision = document.body.dataset.revision;

// False if it has to wait, because it holds a selection, or the focus on something that has gone.
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const successor = focused?.id ? fresh.querySelector(`#${CSS.escape(focused.id)}`) : null;
  const selection = getSelection();
  const inUse = (focused && !successor) || (!selection.isCollapsed && selection.containsNode(part, true));
  if (inUse && part.dataset.live !== "at-once") return false; // a withdrawn memo must not linger as a draft
  served.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  successor?.focus({ preventScroll: true });
  return true;
}

// True once everything is current.
function update(page) {
  const shown = byId("decision");
  const overtaken = shown && page.getElementById("decision")?.dataset.version !== shown.dataset.version;
  if (overtaken && "waiting" in shown.dataset) location.reload();
  else if (overtaken) byId("newer").hidden = false;
  let complete = true;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.innerHTML === served.get(part.id) || (overtaken && shown.contains(part))) continue;
    complete = replace(part, fresh) && complete;
  }
  byId("paused").hidden = complete;
  return complete;
}

async function text(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(30000) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

async function poll() {
  try {
    const latest = document.hidden ? revision : await text("/revision");
    const html = latest === revision ? null : await text(location.href);
    if (!html || update(new DOMParser().parseFromString(html, "text/html"))) revision = latest;
    byId("offline").hidden = true;
  } catch {
    byId("offline").hidden = false;
  }
  setTimeout(poll, POLL_MS);
}

if (revision) {
  for (const part of document.querySelectorAll("[data-live]")) served.set(part.id, part.innerHTML);
  setTimeout(poll, POLL_MS);
}

// A second click must not publish twice.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (document.body.ariaBusy === "true") event.preventDefault();
  document.body.ariaBusy = "true";
  setTimeout(() => (document.body.ariaBusy = null), 20000); // in case the visit was stopped
});
addEventListener("pageshow", () => (document.body.ariaBusy = null));

document.querySelector("[data-print]")?.addEventListener("click", () => print());

for (const mark of document.querySelectorAll("pre.source mark")) {
  mark.parentElement.scrollTop = mark.offsetTop - mark.parentElement.clientHeight / 2;
}
