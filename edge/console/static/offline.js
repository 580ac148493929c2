// A service worker. It stands in for the browser's error page, from which a kiosk has no way back.

const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="refresh" content="2"><title>No answer · Pillsight</title>
<body style="display: grid; place-content: center; height: 100vh; margin: 0; background: #4a100d; color: #fff; font: 1.3rem system-ui, sans-serif; text-align: center">
<h1 style="margin: 0; font-size: 4rem; text-transform: uppercase">No answer</h1>
<p>The station is not answering. Check its power and the network.<br>This page keeps trying.</p>`;

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("fetch", (event) => {
  if (event.request.destination !== "document") return;
  const standIn = () => new Response(PAGE, { status: 503, headers: { "Content-Type": "text/html" } });
  event.respondWith(fetch(event.request).catch(standIn));
});
