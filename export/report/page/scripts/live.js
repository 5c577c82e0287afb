// Reloads a page that is served, once the server has another revision of it. The browser keeps the reader's place.
"use strict";

async function followRevisions(offline) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    if (document.hidden) continue;
    const options = { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(5000) };
    const answer = await fetch(location.href, options).catch(() => null);
    const revision = answer?.headers.get("Loadcheck-Revision");
    offline.hidden = Boolean(revision);
    if (revision && revision !== offline.dataset.revision) return location.reload();
  }
}

followRevisions(document.getElementById("offline"));
