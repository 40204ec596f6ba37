// Every page works without this file. It adds "/" to search, Escape to close a menu, and live refresh.

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  } else if (event.key === "Escape") {
    for (const menu of document.querySelectorAll(".menu[open]")) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  }
});

// A refresh must not take away a click, a form or a selection that the user is working with.
const busy = () =>
  document.hidden || document.querySelector("main :is(:active, details[open])") || !getSelection().isCollapsed;
const focusable = () => [...document.querySelectorAll("main :is(a, summary, pre)")];

async function refresh(wait) {
  await new Promise((resolve) => setTimeout(resolve, wait));
  const main = document.querySelector("main[data-live]");
  if (!main) return;
  if (!busy()) {
    const answer = await fetch(location.href).catch(() => null);
    const html = answer?.ok && (await answer.text().catch(() => null));
    document.getElementById("stale").hidden = Boolean(html);
    if (html && !busy()) {
      const focused = focusable().indexOf(document.activeElement);
      main.replaceWith(new DOMParser().parseFromString(html, "text/html").querySelector("main"));
      focusable()[focused]?.focus({ preventScroll: true });
    }
  }
  refresh(Math.min(2 * wait, 5000));
}
refresh(1000);
