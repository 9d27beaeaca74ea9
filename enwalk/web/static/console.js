// The console's keys and buttons. Pages come from the server, and every change goes through the API.

const $ = (selector, within = document) => within.querySelector(selector);
const queue = $("#queue"), members = $("#members"), account = $("#account"), panel = $("#panel");
const rows = [...document.querySelectorAll(".row")];
const idOf = (element) => JSON.parse(element.dataset.account);
const selected = () => rows.filter((row) => $("input", row)?.checked);
const mayJudge = Boolean($("[data-do=spammer]"));
const csrf = $("meta[name=csrf]").content;

async function call(method, path, body) {
  const answer = await fetch(path, {
    method,
    headers: { "content-type": "application/json", "x-csrf-token": csrf },
    body: body && JSON.stringify(body),
  }).catch(() => { throw new Error("The server cannot be reached."); });
  const told = await answer.json().catch(() => ({}));
  if (answer.status === 401) location.reload();
  if (!answer.ok) throw new Error(told.detail ?? `The server answered ${answer.status}.`);
  return told;
}

// Changes go out one after another, so that fast keys keep their order.
let pending = Promise.resolve(), unsent = 0;
function inTurn(work) {
  unsent++;
  pending = pending.then(work).catch((error) => say(error.message, { failed: true })).finally(() => unsent--);
}
const goTo = (address) => pending.then(() => (address ? location.assign(address) : location.reload()));
addEventListener("beforeunload", (event) => unsent && event.preventDefault());

// What must outlast a page: this session's verdicts, to undo, and a message for the next page.
const kept = (name) => JSON.parse(sessionStorage.getItem(`${csrf} ${name}`));
const keep = (name, value) => sessionStorage.setItem(`${csrf} ${name}`, JSON.stringify(value));

let fading;
function say(text, { undo = false, failed = false } = {}) {
  const toast = $("#toast");
  $("span", toast).textContent = text;
  $("button", toast).hidden = !undo;
  toast.classList.toggle("failed", failed);
  toast.hidden = false;
  clearTimeout(fading);
  if (!failed) fading = setTimeout(() => (toast.hidden = true), 6000);
}
function sayOnNextPage(text, options = {}, address = undefined) {
  keep("message", [text, options]);
  goTo(address);
}

// The queue

let current;
const evidence = new Map();
function evidenceOf(row) {
  if (!evidence.has(row)) {
    const read = async (answer) => {
      if (answer.redirected) location.reload();
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      if (!answer.ok) evidence.delete(row);
      return $(".evidence, .empty", page) ?? "The evidence cannot be shown.";
    };
    const failed = () => (evidence.delete(row), "The server cannot be reached.");
    evidence.set(row, fetch(`${$("a.name", row).href}&beside_queue=true`).then(read).catch(failed));
  }
  return evidence.get(row);
}

async function visit(row) {
  if (!row) return;
  current?.removeAttribute("aria-current");
  (current = row).setAttribute("aria-current", "true");
  row.scrollIntoView({ block: "nearest" });
  if (!panel.offsetParent) return;
  panel.setAttribute("aria-busy", "true");
  const shown = await evidenceOf(row);
  if (row !== current) return;
  panel.replaceChildren(shown);
  panel.removeAttribute("aria-busy");
  panel.scrollTop = 0;
  if (row.nextElementSibling) evidenceOf(row.nextElementSibling);
}

const isOpen = (row) => !row.matches(".done, .skipped");
function advance() {
  const next = rows.slice(rows.indexOf(current) + 1).find(isOpen) ?? rows.find(isOpen);
  if (next) return visit(next);
  pending.then(() => {
    if (rows.some(isOpen)) return;
    sayOnNextPage("That page is done.", { undo: rows.some((row) => row.matches(".done")) }, queue.dataset.next);
  });
}

// A row's labels in this page's life, the last of which stands.
const labels = new Map(rows.map((row) => [row, []]));
const tags = new Map(rows.map((row) => [row, $(".tags > :last-child", row)]));
function show(row, change) {
  const given = labels.get(row), wasDone = given.length > 0;
  change(given);
  const tag = Object.assign(document.createElement("span"), { className: `tag ${given.at(-1)}`, textContent: given.at(-1) });
  $(".tags > :last-child", row).replaceWith(given.length ? tag : tags.get(row));
  row.classList.toggle("done", given.length > 0);
  row.classList.remove("skipped");
  const count = $("#waiting");
  if (["open", "queued", "spot check"].includes(row.dataset.status) && /^\d+$/.test(count.textContent)) {
    count.textContent = Number(count.textContent) + wasDone - (given.length > 0);
  }
}

// A spot check is an account drawn at random, so it must not be swept up with the suspects.
const selectable = () => rows.filter((row) => isOpen(row) && row.dataset.status !== "spot check");
function select(chosen, value) {
  for (const row of chosen) $("input", row).checked = value;
  const count = selected().length;
  $("#chosen").textContent = count ? `${count} selected` : "Select all";
  Object.assign($("#all"), { checked: count > 0, indeterminate: count > 0 && count < selectable().length });
}

// Verdicts

function judge(label) {
  const chosen = account ? [account] : selected().length || members ? selected() : [current];
  if (!chosen.length) return say("Select the accounts to judge first.");
  const who = chosen.length > 1 ? `${chosen.length} accounts` : $("bdi", chosen[0]).textContent;
  if (queue) {
    chosen.forEach((row) => show(row, (given) => given.push(label)));
    select(rows, false);
  }
  inTurn(async () => {
    try {
      const verdict = await call("POST", "/api/v1/verdicts", { accounts: chosen.map(idOf), label });
      keep("verdicts", [...(kept("verdicts") ?? []).slice(-99), { id: verdict.id, who }]);
    } catch (error) {
      if (queue) chosen.forEach((row) => show(row, (given) => given.pop()));
      throw new Error(`The verdict on ${who} was not saved. ${error.message}`);
    }
    chosen.forEach((row) => evidence.delete(row));
    (queue ? say : sayOnNextPage)(`${who}: ${label}`, { undo: true });
  });
  if (queue && !isOpen(current)) advance();
}

async function undo() {
  const verdicts = kept("verdicts") ?? [], last = verdicts.pop();
  if (!last) return say("There is nothing to undo.");
  const { accounts } = await call("POST", `/api/v1/verdicts/${last.id}/undo`);
  keep("verdicts", verdicts);
  const here = queue ? rows.filter((row) => labels.get(row).length && accounts.includes(idOf(row))) : [];
  for (const row of here) {
    show(row, (given) => given.pop());
    evidence.delete(row);
  }
  (here.length ? say : sayOnNextPage)(`Undone: ${last.who}`);
  visit(here[0]);
}

const actions = {
  spammer: () => mayJudge && judge("spammer"),
  genuine: () => mayJudge && judge("genuine"),
  skip() {
    if (!current) return;
    for (const row of selected().length ? selected() : [current]) row.classList.add("skipped");
    if (mayJudge) select(rows, false);
    advance();
  },
  next: () => visit(current?.nextElementSibling),
  previous: () => visit(current?.previousElementSibling),
  open: () => current && goTo($("a.name", current).href),
  select: () => mayJudge && current && select([current], !$("input", current).checked),
  all: () => $("#all")?.click(),
  undo: () => inTurn(undo),
  search: () => $("#search")?.focus(),
  help: () => $("#keys").showModal(),
  erase: () => confirm("Erase this account for good? Later events that name it will be dropped.") && inTurn(async () => {
    say("Erasing…");
    await call("POST", "/api/v1/erasures", { accounts: [idOf(account)] });
    sayOnNextPage("The account is erased.", {}, "/");
  }),
};
const keys = { s: "spammer", g: "genuine", n: "skip", j: "next", k: "previous", x: "select", a: "all", u: "undo", "/": "search", "?": "help" };
if (queue) Object.assign(keys, { arrowdown: "next", arrowup: "previous", enter: "open" });

addEventListener("keydown", (event) => {
  const action = keys[event.key?.toLowerCase()];
  if (event.key === "Escape") event.target.blur?.();
  if (!action || !csrf || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  if (event.target.matches("select, input:not([type=checkbox])") || (action === "open" && event.target.matches("a, button"))) return;
  event.preventDefault();
  // A key that is held down must not judge a whole page.
  if (!event.repeat || action === "next" || action === "previous") actions[action]();
});

addEventListener("click", ({ target }) => {
  const { do: action, post, delete: remove, confirm: question } = target.closest("button")?.dataset ?? {};
  if (action) actions[action]();
  else if (post || remove) {
    if (!question || confirm(question)) inTurn(() => call(post ? "POST" : "DELETE", post ?? remove).then(() => void goTo()));
  } else if (target.closest("#queue .row") && !target.closest("a, input")) visit(target.closest(".row"));
});

addEventListener("change", ({ target }) => {
  if (target.matches("#all")) select(selected().length ? rows : selectable(), !selected().length);
  else if (target.matches(".row input")) select([], false);
  else if (target.matches("#queue select")) pending.then(() => target.form.submit());
});

$("#new-token")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const wanted = Object.fromEntries(new FormData(event.target));
  inTurn(async () => {
    const { token } = await call("POST", "/api/v1/tokens", wanted);
    $("#secret code").textContent = wanted.role === "ingest" ? token : `${location.origin}/login?token=${token}`;
    $("#secret").hidden = false;
    $("#toast").hidden = true;
  });
});

function reloadWhen(path, changed, seconds) {
  const look = () => call("GET", path).then((told) => changed(told) && goTo(), () => {});
  setInterval(() => document.activeElement.matches("input") || look(), 1000 * seconds);
}
const awaited = $("#models")?.dataset.awaits;
if (awaited) reloadWhen("/api/v1/models", (now) => String([now.training, now.asked]) !== String(JSON.parse(awaited)), 2);
if (queue && !rows.length && $("#waiting").textContent === "0") reloadWhen("/api/v1/queue?limit=1", (now) => now.items.length, 5);

if (kept("message")) say(...kept("message"));
keep("message", null);
if ($("#all")) select([], false);
if (queue) visit(rows[0]);
