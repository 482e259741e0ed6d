// The page shows one state that the server sent, and every change names that state's version.

// A case must have been on the screen for so many milliseconds before the sheet can be changed.
// The second click of a double click, or a key that bounces, comes sooner.
const TIME_TO_SEE = 400;
const CANNOT_TELL = "?";

let state = null;
let isWaiting = false;
let isSeen = false;
let timeToSee = null;

const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

async function request(path, options) {
  if (isWaiting) return;
  isWaiting = true;
  startSeeing();
  try {
    const response = await fetch(path + location.search, options);
    show(await response.json());
  } catch {
    byId("error").textContent = "fedgauge does not answer, so that may not have been saved. All "
      + "earlier answers were. Start it again, and open the new address that it prints.";
  }
  isWaiting = false;
  startSeeing();
}

const goTo = (place) => request(`/state/${place}`);
const change = (action, body) => request(`/${action}/${state.version}`, {method: "POST", body});

/** Hold back every button that changes the sheet, until the case could have been seen. */
function startSeeing() {
  clearTimeout(timeToSee);
  isSeen = false;
  enableButtons();
  if (isWaiting || viewer.has("loading")) return;
  timeToSee = setTimeout(() => {
    isSeen = true;
    enableButtons();
  }, TIME_TO_SEE);
}

function enableButtons() {
  for (const button of document.querySelectorAll(".changes")) {
    const needsImage = button.value && button.value !== CANNOT_TELL;
    button.disabled = !isSeen || (needsImage && viewer.has("broken"));
  }
}

/** Make a button change the sheet. A double click counts once, however slow it is. */
function changing(button, action, body) {
  button.classList.add("changes");
  button.onclick = (event) => event.detail > 1 || change(action, body);
  return button;
}

function show(next) {
  const hasMoved = state?.place !== next.place;
  state = next;
  const {question, last, result} = state;
  byId("error").textContent = state.error || "";
  Object.assign(byId("progress"), {max: state.total, value: state.answered});
  byId("title").textContent = title();
  byId("asking").hidden = !question;
  if (question) showQuestion(question);
  byId("case").replaceChildren(question ? fieldsOf(question.case) : "");
  viewer.show(question ? question.case.images : [], startSeeing);
  byId("last").hidden = !last;
  if (last) {
    const which = state.total > state.cases ? ` ${last.text}` : "";
    byId("last-answer").replaceChildren(
      `Saved for case ${last.number} (${last.case.id}):${which} `, element("b", {}, last.answer));
  }
  showEvidence();
  showResult(result);
  const isPaused = Boolean(result) && state.firstOpen < state.total;
  byId("back").hidden = byId("forward").hidden = isPaused;
  byId("resume").hidden = !isPaused;
  byId("back").disabled = isPaused || state.place === 0;
  byId("forward").disabled = state.place >= state.firstOpen;
  byId("note").textContent = note();
  if (hasMoved || state.error) window.scrollTo(0, 0);
}

function title() {
  if (state.question) {
    const [part, parts] = state.question.part;
    return `Case ${state.question.number} of ${state.cases}` + (parts > 1 ? `, finding ${part} of ${parts}` : "");
  }
  return state.answered === state.total ? "Every case is answered" : `${state.answered} of ${state.total} answers are given`;
}

function note() {
  if (state.mayStop) return "Every answer is saved. You can close this page.";
  const look = state.nextLook ? ` The evidence is weighed after ${counted(state.nextLook, "more patient")}.` : "";
  return `Every answer is saved at once.${look}`;
}

function showQuestion(question) {
  byId("identity").textContent = question.case.id;
  const isNamed = !state.outcome || question.text.includes(state.outcome);
  byId("outcome").textContent = isNamed ? "" : `Outcome: ${state.outcome}`;
  byId("question").textContent = question.text;
  byId("choices").replaceChildren(...question.choices.map(({value, text, key}) => {
    const button = element("button", {value}, key ? element("kbd", {ariaHidden: "true"}, key) : "", text);
    button.dataset.key = key;
    button.setAttribute("aria-pressed", text === question.answer);
    return changing(button, `answer/${question.place}`, value);
  }));
  byId("seen").textContent = question.blindAnswer && "You have been shown the model's answer for "
    + `this case. A change is marked in the sheet, beside your blind answer: ${question.blindAnswer}.`;
}

function fieldsOf({fields}) {
  const lines = fields.map(([name, values]) =>
    element("tr", {}, element("th", {}, name), ...values.map((value) => element("td", {}, value))));
  return element("div", {className: "rows"}, element("table", {}, ...lines));
}

/** While any answer is blind there is only the verdict, since the figures could sway a change. */
function showEvidence() {
  const {evidence, result} = state;
  const isRevealed = result?.hidden === 0;
  const parts = [];
  if (evidence) {
    if (evidence.decides && state.answered < state.total) {
      parts.push(element("h2", {}, "The evidence decides, so you can stop"));
    }
    parts.push(element(result ? "h2" : "p", {}, `After ${counted(state.answered, "answer")}: ${evidence.headline}`));
    if (isRevealed) parts.push(element("ul", {}, ...evidence.reasons.map((reason) => element("li", {}, reason))));
  }
  if (state.mayStop && !isRevealed) {
    const button = element("button", {id: "reveal", className: "main"}, "Show the figures and the model's mistakes");
    parts.push(changing(button, "reveal"));
  }
  byId("evidence").hidden = !parts.length;
  byId("evidence").className = evidence?.verdict ?? "";
  byId("evidence").classList.toggle("decides", Boolean(evidence?.decides));
  byId("evidence").replaceChildren(...parts);
}

function showResult(result) {
  const {mistakes = [], changed = [], compared = 0} = result ?? {};
  byId("changed").replaceChildren(...(changed.length ? [
    element("h2", {}, `Answers changed after you saw the model's: ${changed.length}`),
    element("p", {className: "warning"}, "The verdict counts them, and that can flatter the model. "
      + "The sheet keeps your blind answers too."),
    ...changed.map((each) => review(each, `Blind, you said: ${each.blindAnswer}. Now: ${each.answer}.`)),
  ] : []));
  byId("mistakes").replaceChildren(...(compared ? [
    element("h2", {}, `Answers that the model got wrong: ${mistakes.length} of ${compared}`),
    element("p", {className: "quiet"}, result.note),
    ...mistakes.map((each) => review(each, `You said: ${each.label}. The model said: ${each.model}.`)),
  ] : []));
}

function review(answer, comparison) {
  const images = answer.case.images.filter((image) => image.asked).map(({row}) =>
    element("img", {loading: "lazy", src: imageAddress(row), alt: `An image of case ${answer.number}`}));
  return element("article", {},
    element("p", {}, element("b", {}, `Case ${answer.number} (${answer.case.id}). `), `${answer.text} ${comparison}`),
    ...images, fieldsOf(answer.case),
    element("button", {onclick: () => goTo(answer.place)}, "Look again"));
}

changing(byId("undo"), "undo");
byId("back").onclick = () => goTo(state.place - 1);
byId("forward").onclick = () => goTo(state.place + 1);
byId("resume").onclick = () => goTo(state.firstOpen);

const TYPING_PAUSE = 1500;  // milliseconds
let lastTyped = -Infinity;

// A key clicks its button, so it does nothing whenever that button is disabled.
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.repeat || event.altKey || !state) return;  // a key that is held down counts once
  if (event.ctrlKey || event.metaKey) {
    if (key === "z" && state.last) byId("undo").click();
    return;
  }
  const choices = state.question ? [...byId("choices").children] : [];
  const moves = event.target.type === "range" ? {} : {arrowleft: "back", arrowright: "forward"};
  const others = {"+": "zoom-in", "=": "zoom-in", "-": "zoom-out", ...moves};
  const button = choices.find((each) => each.dataset.key === key) ?? byId(others[key]);
  // Someone who types a word, as if into another window, must not answer with its letters.
  const isTyping = event.timeStamp - lastTyped < TYPING_PAUSE;
  if (key.length === 1 && (!button || isTyping)) lastTyped = event.timeStamp;
  else button?.click();
});
request("/state");
