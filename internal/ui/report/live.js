let shown = "";

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    if (document.hidden) return;
    const reply = await fetch(location.pathname);
    const text = await reply.text();
    if (!reply.ok) throw new Error(text);
    stale.hidden = true;
    if (text === shown || !getSelection().isCollapsed) return;
    shown = text;
    const next = new DOMParser().parseFromString(text, "text/html");
    for (const { id, open } of document.querySelectorAll("details")) {
      next.getElementById(id)?.toggleAttribute("open", open);
    }
    document.querySelector("main").replaceWith(next.querySelector("main"));
  } catch (error) {
    const why = error instanceof TypeError ? "farmrun report --serve does not answer." : error.message;
    stale.textContent = "This page is out of date: " + why;
    stale.hidden = false;
  } finally {
    setTimeout(refresh, 2000);
  }
}

setTimeout(refresh, 2000);
