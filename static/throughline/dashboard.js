// Keeps the page live, and adds the few things that HTML cannot do by itself.
const $ = (selector) => document.querySelector(selector);
const SHUT_OUT = 4403;
const SILENCE_MS = 25000; // the server speaks every ten seconds

let socket, retry, watchdog, toastTimer, failures = 0, paused = false;

function say(element, text) {
  element.textContent = text;
  element.hidden = !text;
}

function toast(text) {
  say($("#toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => say($("#toast"), ""), 2500);
}

// A push must not disturb what a person is in the middle of.
const BUSY = "form[data-touched], form:popover-open, form:has(:is(input, textarea, select):focus)";
const isBusy = (node) => node.matches?.(BUSY);
const holdsBusy = (node) => isBusy(node) || node.querySelector?.(BUSY);

function show({ id, html }) {
  const anchor = document.activeElement, top = anchor.getBoundingClientRect().top;
  const region = document.getElementById(id);
  Idiomorph.morph(region, html, {
    morphStyle: "innerHTML",
    callbacks: {
      beforeNodeMorphed: (node) => !isBusy(node) && !node.matches?.("[data-keep], .answer"),
      beforeNodeRemoved: (node) => !holdsBusy(node),
      beforeAttributeUpdated: (name) => name !== "open",
    },
  });
  htmx.process(region);
  if (anchor.isConnected && anchor.matches("input, textarea")) scrollBy(0, anchor.getBoundingClientRect().top - top);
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

function putAway(form) {
  form.reset();
  delete form.dataset.touched;
  form.querySelector(".answer")?.replaceChildren();
  if (form.matches(":popover-open")) form.hidePopover();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.id === "pause") pause(!paused);
  if (button.id === "theme") switchTheme();
  if ("copy" in button.dataset) copy(button.dataset.copy);
  if ("search" in button.dataset) $("#search").showModal();
  if ("close" in button.dataset) {
    if (button.closest("dialog")) return $("#search").close();
    const sheet = button.closest("[popover]");
    sheet.matches("form") ? putAway(sheet) : sheet.hidePopover();
    if (!paused) refresh();
  }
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
  else if ($("#search").open && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
    event.preventDefault();
    const stops = [...$("#search").querySelectorAll("input, a")];
    stops.at((stops.indexOf(event.target) + (event.key === "ArrowDown" ? 1 : -1)) % stops.length).focus();
  }
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = document.cookie.match(/throughline_csrf=(\w+)/)?.[1];
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr.status === 422) Object.assign(detail, { shouldSwap: true, isError: false });
});

document.addEventListener("htmx:afterRequest", ({ detail: { elt, xhr } }) => {
  if (xhr.status === 204) {
    putAway(elt);
    toast(elt.dataset.done);
    pause(false); // which also brings the page up to date
  } else if (xhr.status === 422) elt.querySelector(".answer").scrollIntoView({ block: "nearest" });
  else if (xhr.status !== 200 && elt.matches("form")) toast("That did not reach the server, or it failed there. What you typed is kept.");
});

decorate();
if ("live" in document.body.dataset) {
  connect();
  // A phone that wakes up often still believes in its dead socket.
  document.addEventListener("visibilitychange", () => document.hidden || connect());
  addEventListener("online", connect);
  addEventListener("offline", lost);
}
