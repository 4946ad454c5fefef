// Swaps in a fresh view every two seconds, and says so plainly when the service no longer answers.
const PAUSE_MS = 2000;
const TIMEOUT_MS = 8000;

async function freshPage() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function show(page) {
  const view = document.getElementById("view");
  const focused = [...view.querySelectorAll("a")].indexOf(document.activeElement);
  const scrolled = [...view.querySelectorAll(".chart, .table")].map((box) => box.scrollLeft);
  view.replaceChildren(...page.getElementById("view").childNodes);
  view.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
  view.querySelectorAll(".chart, .table").forEach((box, place) => (box.scrollLeft = scrolled[place] ?? 0));
  document.title = page.title;
}

async function refresh() {
  if (!document.hidden) {
    const page = await freshPage().catch(() => null);
    if (page) show(page);
    document.getElementById("lost").hidden = Boolean(page);
    document.body.classList.toggle("stale", !page);
  }
  setTimeout(refresh, PAUSE_MS);
}

setTimeout(refresh, PAUSE_MS);
