/**
 * What a click on an element follows, as a selector.
 * @param {Element} element
 * @returns {string | undefined}
 */
function followed(element) {
  const line = element.closest(".line");
  const name = element.closest(".name")?.getAttribute("data-name") ?? line?.getAttribute("data-value");
  const definition = name ? document.querySelector(`[data-value="${name}"][data-source]`) : line;
  const source = definition?.getAttribute("data-source");
  if (!name) {
    return source ? `[data-source="${source}"]` : undefined;
  }
  return `[data-name="${name}"], [data-value="${name}"], .source[data-source="${source}"]`;
}

/** @param {string | undefined} selector */
function light(selector) {
  for (const element of document.querySelectorAll("main .lit")) {
    element.classList.remove("lit");
  }
  for (const element of selector ? document.querySelectorAll(selector) : []) {
    element.classList.add("lit");
  }
}

/** @param {Element} column */
function reveal(column) {
  const first = column.querySelector(".line.lit") ?? column.querySelector("a.lit");
  if (first instanceof HTMLElement) {
    const top = first.offsetTop - column.scrollTop;
    if (top < 0 || top > column.clientHeight - first.offsetHeight) {
      column.scrollTop = first.offsetTop - column.clientHeight / 3;
    }
  }
}

document.querySelector("main")?.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element) || target.closest("summary")) {
    return;
  }
  if (target.closest("h2")) {
    target.closest("section")?.classList.toggle("folded");
    return;
  }
  light(followed(target));
  for (const column of document.querySelectorAll(".scroll")) {
    if (!column.contains(target)) {
      reveal(column);
    }
  }
});
