// Keeps the page live, and adds the few things that HTML cannot do by itself.
const $ = (selector) => document.querySelector(selector);
const SHUT_OUT = 4403;
const SILENCE_MS = 25000; // the server speaks every ten seconds
const SETTLE_MS = 1000; // about as long as it takes to notice that a button has moved

let socket, retry, watchdog, toastTimer, refusal, failures = 0, paused = false;

function say(element, text) {
  element.textContent = text;
  element.hidden = !text;
}

function toast(text) {
  say($("#toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say($("#toast"), ""), Math.max(2500, 70 * text.length));
}

// A push must not disturb what a person is in the middle of.
const BUSY = "form[data-touched], form:popover-open, form:has(:is(input, textarea, select):focus)";
const isBusy = (node) => node.matches?.(BUSY);
const holdsBusy = (node) => isBusy(node) || node.querySelector?.(BUSY);

const ONE_CLICK = ".actions > form:not([popover])";
const settling = new WeakMap(); // each one-click button that a push has moved, and when it takes clicks again
const versionOf = (form) => form.querySelector("[name=expected_version]")?.value;

// Where each one-click button is, and what it would do.
function oneClickButtons() {
  return new Map([...document.querySelectorAll(`${ONE_CLICK} button`)].map((button) => {
    const { x, y } = button.getBoundingClientRect(), { form } = button;
    const sent = [...new FormData(form)].filter(([name]) => name !== "csrfmiddlewaretoken");
    return [button, [Math.round(x), Math.round(y), form.getAttribute("action"), sent].join()];
  }));
}

// An approval stays at the version first shown once the text differs, so nothing unread is approved.
function follows(form, pushed) {
  const note = form.querySelector(".changed");
  if (note && !note.hidden) return false;
  if (versionOf(form) !== versionOf(pushed)) form.querySelector(".answer").replaceChildren();
  if (note) note.hidden = form.dataset.substance === pushed.dataset.substance;
  return note?.hidden ?? true;
}

function show({ id, html }) {
  const anchor = document.activeElement, top = anchor.getBoundingClientRect().top;
  const row = anchor.closest("li.need"), neighbours = [row, row?.nextElementSibling, row?.previousElementSibling];
  const region = document.getElementById(id), before = oneClickButtons();
  Idiomorph.morph(region, html, {
    morphStyle: "innerHTML",
    callbacks: {
      beforeNodeMorphed: (node, pushed) =>
        node.matches?.(ONE_CLICK) ? follows(node, pushed) : !isBusy(node) && !node.matches?.("[data-keep], .answer"),
      beforeNodeRemoved: (node) => !holdsBusy(node),
      beforeAttributeUpdated: (name) => name !== "open",
    },
  });
  htmx.process(region);
  if (anchor.isConnected && anchor.matches("input, textarea")) scrollBy(0, anchor.getBoundingClientRect().top - top);
  if (anchor !== document.body && document.activeElement === document.body) {
    // To a link, never to the next row's button, which a second Enter would press.
    const near = [anchor, ...neighbours.map((one) => one?.querySelector("a.name")), $("#main")];
    near.find((one) => one?.isConnected).focus({ preventScroll: true });
  }
  for (const [button, state] of oneClickButtons()) if (before.get(button) !== state) settling.set(button, Date.now() + SETTLE_MS);
  if (refusal && !refusal.node.isConnected) {
    if (Date.now() < refusal.readBy) toast(refusal.node.textContent);
    refusal = null;
  }
  decorate();
}

function decorate() {
  const count = parseInt($("#badge").textContent);
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  for (const link of document.querySelectorAll("#rail a")) link.ariaCurrent = link.pathname === location.pathname ? "page" : null;
}

function connect() {
  clearTimeout(retry);
  if (socket) {
    socket.onclose = socket.onmessage = null;
    socket.close();
  }
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/live${location.pathname}${location.search}`);
  socket.onclose = ({ code }) => (code === SHUT_OUT ? location.reload() : lost());
  socket.onmessage = ({ data }) => {
    heard();
    const push = JSON.parse(data);
    if (push.id && !paused) { // while a push is not acknowledged, no other comes
      show(push);
      socket.send("shown");
    }
  };
  clearTimeout(watchdog);
  watchdog = setTimeout(lost, SILENCE_MS);
}

function heard() {
  failures = 0;
  document.body.dataset.live = "on";
  say($("#connection"), paused ? "Updates are paused." : "");
  clearTimeout(watchdog);
  watchdog = setTimeout(lost, SILENCE_MS);
}

function lost() {
  document.body.dataset.live = "off";
  say($("#connection"), "Connection lost. Reconnecting…");
  clearTimeout(retry);
  retry = setTimeout(connect, Math.min(250 * 2 ** failures++, 5000));
  // A refused socket gives no reason, so ask whether this device was shut out while it was away.
  if (failures % 4 === 0) fetch("/search/hits/").then(({ status }) => status === 403 && location.reload(), () => {});
}

function refresh() {
  if (socket?.readyState === WebSocket.OPEN) socket.send("refresh");
}

function pause(on) {
  paused = on;
  $("#pause").ariaPressed = on;
  $("#pause").title = on ? "Resume updates" : "Pause updates";
  if (document.body.dataset.live === "on") heard();
  if (!on) refresh();
}

async function copy(text) {
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else { // over plain HTTP, as on a paired phone, there is only the old way
    document.addEventListener("copy", (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    }, { once: true });
    document.execCommand("copy");
  }
  toast("Copied");
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  document.cookie = `throughline_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
}

const sentTexts = new WeakMap();
const textFields = (form) => [...form.querySelectorAll("input:not([type=hidden]), textarea")];

function putAway(form) {
  form.reset();
  delete form.dataset.touched;
  form.querySelector(".answer")?.replaceChildren();
  if (form.matches(":popover-open")) form.hidePopover();
}

// Clears what was sent, and keeps what has been typed since.
function putAwaySent(form) {
  const rest = sentTexts.get(form).map(([field, sent]) =>
    [field, field.value.startsWith(sent) ? field.value.slice(sent.length).trimStart() : field.value]);
  putAway(form);
  for (const [field, text] of rest) if (text) [field.value, form.dataset.touched] = [text, ""];
}

// After a conflict the form starts from the current version. A field that was left alone takes its text.
function rebase(form, values) {
  for (const [name, text] of Object.entries(values)) {
    const field = form.querySelector(`[name="${name}"]`), typed = field.value;
    const earlier = field.options ? field.querySelector("[selected]").value : field.defaultValue;
    if (field.options) for (const option of field.options) option.defaultSelected = option.value === text;
    else field.defaultValue = text;
    field.value = typed === earlier ? text : typed;
  }
}

// Only Cancel and Escape throw typed text away; a stray click beside the sheet does not.
function reopenTouchedSheet() {
  if (!$("#search").open) $("form[popover][data-touched]:not(:popover-open)")?.showPopover();
}

function setLeaving(form, leaving) {
  form.toggleAttribute("data-leaving", leaving);
  for (const button of form.querySelectorAll("button")) button.disabled = leaving;
}

document.addEventListener("toggle", ({ target }) => {
  if (!target.matches("form[popover]:not(:popover-open)")) return;
  if ("touched" in target.dataset) return reopenTouchedSheet();
  putAway(target);
  if (!paused) refresh(); // pushes went around the open sheet
}, true);
$("#search").addEventListener("close", reopenTouchedSheet);

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail && Date.now() < settling.get(button)) { // a key goes to the focused button, wherever that is
    event.preventDefault();
    return toast("The page has just changed. Look, then press again.");
  }
  if (button.id === "pause") pause(!paused);
  if (button.id === "theme") switchTheme();
  if ("copy" in button.dataset) copy(button.dataset.copy);
  if ("search" in button.dataset) $("#search").showModal();
  if ("close" in button.dataset) {
    if (button.closest("dialog")) return $("#search").close();
    const sheet = button.closest("[popover]");
    sheet.matches("form") ? putAway(sheet) : sheet.hidePopover();
  }
});

// These forms close when they succeed, which would lose anything typed in the meantime.
document.addEventListener("beforeinput", (event) => {
  if (event.target.form?.matches(".stack.htmx-request, [data-leaving]")) event.preventDefault();
});

document.addEventListener("input", ({ target }) => {
  if (target.form) target.form.dataset.touched = "";
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input, textarea, select"), command = event.metaKey || event.ctrlKey;
  if ((event.key === "/" && !typing && !command) || (event.key === "k" && command)) {
    event.preventDefault();
    $("#search").showModal();
  } else if (event.key === "Enter" && command) event.target.form?.requestSubmit();
  else if (event.key === "Escape" && !event.isComposing && $("form:popover-open")) putAway($("form:popover-open"));
  else if ($("#search").open && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
    event.preventDefault();
    const stops = [...$("#search").querySelectorAll("input, a")];
    stops.at((stops.indexOf(event.target) + (event.key === "ArrowDown" ? 1 : -1)) % stops.length).focus();
  }
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = document.cookie.match(/throughline_csrf=(\w+)/)?.[1];
});

document.addEventListener("htmx:beforeRequest", (event) => {
  const form = event.detail.elt;
  if ("leaving" in form.dataset) event.preventDefault();
  else sentTexts.set(form, textFields(form).map((field) => [field, field.value]));
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr.status === 422) Object.assign(detail, { shouldSwap: true, isError: false });
});

document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr } }) => {
  if (xhr.status === 204) {
    elt.matches(".inline") ? putAwaySent(elt) : putAway(elt);
    toast(xhr.getResponseHeader("X-Done") || elt.dataset.done);
    pause(false); // which also brings the page up to date
  } else if (xhr.status === 422) {
    const node = elt.querySelector(".refusal");
    if (node) {
      rebase(elt, JSON.parse(node.dataset.rebase ?? "{}"));
      node.scrollIntoView({ block: "nearest" });
      if (elt.matches(ONE_CLICK)) refusal = { node, readBy: Date.now() + 2 * SETTLE_MS }; // the next push may remove it
    }
    pause(false);
  } else if (xhr.getResponseHeader("HX-Redirect")) setLeaving(elt, true); // until the next page comes
  else if (xhr.status === 200) elt.querySelector(".answer [readonly]")?.scrollIntoView({ block: "center" }); // a new secret
  else if (elt.matches("form")) toast("That did not reach the server, or it failed there. What you typed is kept.");
});

addEventListener("pageshow", () => document.querySelectorAll("[data-leaving]").forEach((form) => setLeaving(form, false)));

decorate();
if ("live" in document.body.dataset) {
  connect();
  // A phone that wakes up often still believes in its dead socket.
  document.addEventListener("visibilitychange", () => document.hidden || connect());
  addEventListener("online", connect);
  addEventListener("offline", lost);
}
