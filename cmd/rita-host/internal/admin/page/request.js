// Requests to the host.

const timeout = 8000;

// Not relative to the page's own URL: fetch refuses one that has a password in it.
const urlOf = (file, query) => new URL(`page/${file}?${new URLSearchParams(query)}`, location.origin + location.pathname);

// request never makes the browser ask for a login.
export const request = (file, query) => fetch(urlOf(file, query), { headers: { "Rita-No-Prompt": "1" }, signal: AbortSignal.timeout(timeout) });

// logIn has the browser ask for the login, and waits for as long as the user takes.
export const logIn = () => fetch(urlOf("report.json", { open: "" }));
