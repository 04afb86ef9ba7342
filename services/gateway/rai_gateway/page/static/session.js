// The ways into a session, and out of it.

import { authorization, call, forgetToken, keepToken, Problem, send } from "./api.js";

const AWAY = `rai-sign-in ${location.pathname}`; // kept in this tab alone, so that no link can finish another's sign-in

/** With keys or a ticket. */
export async function signIn(Authorization) {
  keepToken(await call("v1/session?scope=full", { method: "POST", headers: { Authorization } }));
}

/** The browser forgets the token even if the service cannot be told. */
export async function signOut() {
  const headers = authorization();
  forgetToken();
  await call("v1/session", { method: "DELETE", headers, keepalive: true }).catch((problem) => {
    if (problem.status === 401) return;
    throw new Problem(problem.status, `This browser is signed out, but its session was not revoked. ${problem.message}`);
  });
}

/** `purpose` is "sign-in", or "account" to link the campus sign-in to the present account. */
export async function leaveForProvider(purpose) {
  const { url, flow } = await send("POST", `v1/${purpose}/provider`);
  sessionStorage.setItem(AWAY, JSON.stringify({ flow, place: location.hash }));
  location.assign(url);
}

/** Takes a ticket or the provider's answer out of the address, and signs in with it. True if there was one. */
export async function signInByAddress() {
  const ticket = /^#ticket=([\w.]*)/.exec(location.hash)?.[1];
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  if (ticket !== undefined) {
    history.replaceState(history.state, "", "#/jobs");
    await signIn(`Bearer ${ticket}`);
  } else if (answer.code || answer.error) await returnFromProvider(answer);
  else return false;
  return true;
}

async function returnFromProvider({ code, state = "", error }) {
  const { flow, place = "" } = JSON.parse(sessionStorage.getItem(AWAY)) ?? {};
  sessionStorage.removeItem(AWAY);
  history.replaceState(history.state, "", location.pathname + place);
  if (!flow) throw new Problem(400, "This sign-in was not begun in this tab, or at this address. Sign in again.");
  if (error) throw new Problem(403, `The provider did not sign you in (${error.slice(0, 60)}). Try again.`);
  keepToken(await send("POST", "v1/sign-in/provider/return", { flow, code, state }));
}
