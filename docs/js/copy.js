// The Copy button of a terminal session gives its commands, without their prompts and output.
"use strict";
for (const block of document.querySelectorAll("pre > code")) {
  const commands = [...block.textContent.matchAll(/^\$ ((?:.*\\\n)*.*)$/gm)];
  if (commands.length) block.dataset.copy = commands.map((command) => command[1]).join("\n");
}
