// The Approvals page: new calls without a reload, notifications, and keys.
const NOTIFY = "postern-notify";
const WAITING_CARDS = "#cards > [data-waiting]";
/** A call that has just appeared cannot be approved yet: the press was meant for something else. */
const MIN_SHOWN_MS = 600;
/** @type {WeakMap<Element, number>} */
const shownAt = new WeakMap();

/** @param {string} selector @param {ParentNode} within */
const elements = (selector, within = document) =>
  Array.from(within.querySelectorAll(selector)).filter((found) => found instanceof HTMLElement);
const mayNotify = () => window.Notification?.permission === "granted" && localStorage.getItem(NOTIFY) === "on";

/** @param {HTMLElement} inbox */
async function keepUp(inbox) {
  let asking = new AbortController();
  // Postern sends the editor a link only while nobody would see the call here.
  for (const name of ["visibilitychange", NOTIFY]) document.addEventListener(name, () => asking.abort());
  for (;;) {
    asking = new AbortController();
    try {
      const headers = new Headers(!document.hidden || mayNotify() ? { "x-postern-watching": "true" } : {});
      const signal = AbortSignal.any([asking.signal, AbortSignal.timeout(30_000)]);
      const reply = await fetch(`/approvals/changes?seen=${inbox.dataset.digest}`, { headers, signal, redirect: "error" });
      if ((await reply.json()).digest !== inbox.dataset.digest) await refresh(inbox);
      elements("#offline")[0].hidden = true;
    } catch {
      if (asking.signal.aborted) continue;
      elements("#offline")[0].hidden = false;
      await new Promise((resolve) => setTimeout(resolve, 3000));
    }
  }
}

/** No call moves while another waits, so that a click meets the one that was read. @param {HTMLElement} inbox */
async function refresh(inbox) {
  const reply = await fetch("/approvals", { redirect: "error" });
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  /** @param {string} selector @param {ParentNode} within */
  const ids = (selector, within) => new Set(elements(selector, within).map((call) => call.dataset.waiting));
  const [known, shown, waiting] = [ids("[data-waiting]", inbox), ids(WAITING_CARDS, inbox), ids(WAITING_CARDS, page)];
  const arrived = elements("[data-waiting]", page).filter((call) => !known.has(call.dataset.waiting));

  for (const card of elements(WAITING_CARDS).filter((card) => !waiting.has(card.dataset.waiting))) {
    card.removeAttribute("data-waiting");
    for (const control of card.querySelectorAll("button, input, textarea")) Object.assign(control, { disabled: true, checked: false });
  }
  const [cards] = elements("#cards");
  if (elements(WAITING_CARDS).length === 0) cards.replaceChildren();
  for (const card of elements(WAITING_CARDS, page).filter((card) => !shown.has(card.dataset.waiting))) {
    shownAt.set(cards.appendChild(card), performance.now());
    for (const all of elements("[data-tick-all]")) Object.assign(all, { checked: false });
  }
  for (const part of ["#others", "#lists"]) elements(part)[0].replaceWith(elements(part, page)[0]);
  inbox.dataset.digest = elements("#inbox", page)[0].dataset.digest;
  document.title = page.title;
  if (arrived.length > 0) announce(arrived.map((call) => call.dataset.tool).join(", "));
}

/** Without arguments, since a notification also shows on a locked screen. @param {string} tools */
function announce(tools) {
  elements("#arrivals")[0].textContent = `Waiting for you: ${tools}`;
  if (!mayNotify() || document.hasFocus()) return;
  try {
    new Notification("A call waits for your approval", { body: tools }).addEventListener("click", () => window.focus());
  } catch {
    // Phones notify only through a service worker.
    localStorage.removeItem(NOTIFY);
  }
}

/** @param {HTMLInputElement} box */
function offerNotifications(box) {
  box.parentElement?.removeAttribute("hidden");
  box.checked = mayNotify();
  box.addEventListener("change", async () => {
    localStorage.setItem(NOTIFY, box.checked && (await Notification.requestPermission()) === "granted" ? "on" : "off");
    const isBlocked = box.checked && !mayNotify();
    box.checked = mayNotify();
    box.setCustomValidity(isBlocked ? "Your browser blocks this site’s notifications." : "");
    box.reportValidity();
    document.dispatchEvent(new Event(NOTIFY));
  });
}

/** The button that a letter has moved to. @type {HTMLElement | undefined} */
let chosen;

/** Deciding takes Ctrl+Enter, so that typing in the wrong window decides nothing. @param {KeyboardEvent} event */
function takeKey(event) {
  const { key, ctrlKey, metaKey, altKey, target } = event;
  if (chosen && chosen === target && !["Control", "Meta", "Shift", "Tab"].includes(key)) {
    if (key === "Enter" || key === " ") event.preventDefault();
    if (key === "Enter" && (ctrlKey || metaKey)) chosen.click();
    else chosen.blur();
  }
  if (ctrlKey || metaKey || altKey || !(target instanceof Element) || target.matches("textarea, [type=text]")) return;
  const cards = elements(`${WAITING_CARDS}, section.call`);
  const at = cards.findIndex((card) => card.contains(target));
  const current = cards[at] ?? (cards.length === 1 ? cards[0] : undefined);
  if (key === "j" || key === "k") {
    const next = cards[Math.min(Math.max(at + (key === "j" ? 1 : -1), 0), cards.length - 1)];
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "start" });
  } else if (key === "x" && current) {
    elements("input[name=call]", current)[0]?.click();
  } else if (key === "a" || key === "d") {
    const form = document.querySelector("input[name=call]:checked") ? elements("#together")[0] : current;
    const button = form && elements(`button[value=${key === "a" ? "approve" : "deny"}]`, form)[0];
    button?.focus();
    // Whoever tabs back to it presses it as any button. Leaving the window does not count.
    button?.addEventListener("focusout", ({ relatedTarget }) => relatedTarget && (chosen = undefined), { once: true });
    chosen = button;
  }
}

if (document.querySelector("#inbox, section.call")) document.addEventListener("keydown", takeKey);
for (const inbox of elements("#inbox")) {
  const box = document.getElementById("notify");
  if (window.Notification && box instanceof HTMLInputElement) offerNotifications(box);
  inbox.addEventListener("submit", (event) => {
    const card = event.target instanceof Element && event.target.closest("article");
    if (!card || performance.now() - (shownAt.get(card) ?? -Infinity) > MIN_SHOWN_MS) return;
    event.preventDefault();
    event.stopPropagation();
  });
  keepUp(inbox);
}
