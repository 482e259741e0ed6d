"use strict";
for (const section of document.querySelectorAll("[data-steps]")) {
  const steps = JSON.parse(section.dataset.steps);
  const slider = section.querySelector("input");
  const own = slider.valueAsNumber;
  slider.closest("label").hidden = false;
  const draw = (place) => {
    const step = steps[place];
    section.querySelector("output").textContent = step.name;
    section.querySelector(".moved").hidden = place === own;
    section.querySelectorAll(".bar div").forEach((part, i) => { part.style.flex = step.counts[i]; });
    section.querySelectorAll("li strong").forEach((count, i) => { count.textContent = step.counts[i].toLocaleString("en"); });
  };
  slider.addEventListener("input", () => draw(slider.valueAsNumber));
  window.addEventListener("beforeprint", () => { slider.value = own; draw(own); });
}
