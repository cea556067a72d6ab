// What the scripts that `browse` runs can use.
const say = (result) => (document.title = `result: ${result}`);
const all = (selector) => [...document.querySelectorAll(selector)];
const named = (name) => all(".card").find((own) => own.querySelector("title").textContent === name);
const click = (target) => target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
function holds(text, ...parts) {
  for (const part of parts) if (!text.includes(part)) throw `no ${part} in ${JSON.stringify(text)}`;
}
function equal(found, wanted) {
  if (String(found) !== String(wanted)) throw `${found} is not ${wanted}`;
}
