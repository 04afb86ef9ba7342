// Code that is fetched when it is first needed. With no bundle, each module costs a request.

import { Problem } from "./api.js";
import { html, useState } from "./html.js";
import { useTask } from "./loading.js";
import { Loading } from "./parts/layout.js";

/** `path` counts from this folder. A browser does not try a module again until the page is reloaded. */
export const fetchModule = (path) =>
  import(path).catch((error) => {
    throw error instanceof TypeError ? new Problem(404, "A part of this page did not load. Reload it.") : error;
  });

/** Stands for the component that a module exports by that name. */
export function lazy(path, name) {
  let fetched = null;
  return function Lazy(props) {
    const [module, setModule] = useState(fetched);
    useTask(async () => setModule((fetched ??= await fetchModule(path))), []);
    return module ? html`<${module[name]} ...${props} />` : html`<${Loading} />`;
  };
}
