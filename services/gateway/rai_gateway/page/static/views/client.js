// How to get the client and begin.

import { html } from "../html.js";
import { Section, Tools } from "../parts/layout.js";

const Step = ({ title, commands, children }) =>
  html`<li><h2>${title}</h2><p class="quiet">${children}</p><pre>${commands.join("\n")}</pre></li>`;

export const Client = () => html`
  <${Tools}><a class="button primary" href="rai.pyz" download="">Download rai.pyz</a><//>
  <ol class="card guide">
    <${Step} title="Download it" commands=${[`curl -O ${new URL("rai.pyz", location.href)}`]}>
      It is one file that needs Python 3.9 or newer and nothing else, and it knows this service's address.
    <//>
    <${Step} title="Get it a key" commands=${["python3 rai.pyz login --sso"]}>
      This shows a code to enter on this page. If you have a profile, save it as <code>~/.rai_profile</code> instead.
    <//>
    <${Step} title="Run your project" commands=${["python3 rai.pyz init", "python3 rai.pyz -p ."]}>
      <code>rai_build.yml</code> lists the commands to run. <code>init</code> writes one if the folder has none.
    <//>
    <${Step} title="Come back here" commands=${["python3 rai.pyz web"]}>
      This opens the page, signed in, with your jobs and their files.
    <//>
  </ol>
  <p class="quiet">
    On Windows, write <code>py</code> for <code>python3</code>. On Linux and macOS, make the file executable
    and move it onto your PATH as <code>rai</code>.
  </p>
  <${Section} title="From Python or a notebook">
    <div class="card padded guide">
      <p class="quiet">
        This installs the library <code>rai_client</code>, and the <code>rai</code> command with it. In a notebook,
        write <code>%pip</code> for <code>pip</code>.
      </p>
      <pre>pip install --upgrade --index-url ${new URL("python", location.href).href} rai-client</pre>
    </div>
  <//>
`;
