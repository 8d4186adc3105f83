// The lower half: upload a dataset, watch its job, read the report, activate the model.

import { byId, call, element, say } from "./shared.js";

const POLL_MS = 700;
const percent = (share) => `${(100 * share).toFixed(2)}%`;
let timer = null;

async function attempt(action) {
  try {
    say(byId("notice"), "");
    await action();
    await refresh();
  } catch (error) {
    say(byId("notice"), error.message, true);
  }
}

const button = (text, subject, action) =>
  element("button", { ariaLabel: `${text} ${subject}`, onclick: () => attempt(action) }, text);

// Replaces a list's items, keeping what has the keyboard's focus and what is unfolded.
function fill(list, items) {
  const focused = list.contains(document.activeElement) && document.activeElement.ariaLabel;
  const unfolded = [...list.querySelectorAll("[open] > summary")].map((each) => each.ariaLabel);
  list.replaceChildren(...items);
  for (const control of list.querySelectorAll("button, summary")) {
    if (unfolded.includes(control.ariaLabel)) control.parentElement.open = true;
    if (control.ariaLabel === focused) control.focus({ preventScroll: true });
  }
}

function fillChoice(select, first, names, label) {
  const chosen = select.value;
  const options = [new Option(first, ""), ...names.map((name) => new Option(label(name), name))];
  if (select.textContent === options.map((option) => option.text).join("")) return;
  select.replaceChildren(...options);
  select.value = names.includes(chosen) ? chosen : "";
}

function verdict({ validation, baseline, baseline_model }) {
  if (!validation) return "";
  const against = baseline ? `, against ${percent(baseline.mean_me17)} for ${baseline_model}` : "";
  return `me17 ${percent(validation.mean_me17)} on ${validation.faces} held-out faces${against}`;
}

function jobItem(job) {
  const { stage, fraction, error } = job.progress;
  const busy = ["queued", "running"].includes(job.status);
  const state = busy ? stage + (error ? `, me17 ${percent(error)}` : "") : job.error ?? verdict(job);
  const { skipped, skipped_count: count } = job.dataset;
  const reasons = skipped.map(({ file, line, reason }) => `${file}${line ? `:${line}` : ""}: ${reason}`);
  const title = element("summary", { ariaLabel: `${count} skipped in ${job.model}` }, `${count} skipped`);
  return element(
    "li",
    {},
    element("strong", {}, job.model),
    element("span", { className: job.error ? "error" : "" }, job.status, state && `: ${state}`),
    busy && element("progress", { value: fraction, ariaLabel: `Progress of ${job.model}` }),
    busy && button("Cancel", job.model, () => call(`train/${job.id}/cancel`, { method: "POST" })),
    count && element("details", {}, title, reasons.join("\n")),
  );
}

async function openReport(name) {
  const report = await call(`models/${name}/report`);
  byId("report").querySelector("iframe").srcdoc = await report.text();
  byId("report").showModal();
}

function modelItem({ name, active, manifest }) {
  const activate = () => call(`models/${name}/activate`, { method: "POST" });
  return element(
    "li",
    {},
    element("strong", {}, name, active && " (active)"),
    element("span", { className: "note" }, verdict(manifest)),
    button("Report", name, () => openReport(name)),
    !active && button("Activate", name, activate),
  );
}

async function refresh() {
  // Jobs first: a job that is seen to have ended has its model in the list that follows.
  const jobs = byId("key").value ? await (await call("train?limit=10")).json() : [];
  const models = await (await call("models")).json();
  const names = models.map((model) => model.name);
  const active = models.find((model) => model.active)?.name;
  fill(byId("jobs"), jobs.map(jobItem));
  fill(byId("models"), models.map(modelItem));
  fillChoice(byId("model"), `active (${active})`, names, (name) => name);
  fillChoice(byId("base"), "nothing: a new model", names, (name) => `${name}, adapted`);
  clearTimeout(timer);
  if (jobs.some((job) => ["queued", "running"].includes(job.status))) {
    timer = setTimeout(() => refresh().catch((error) => say(byId("notice"), error.message, true)), POLL_MS);
  }
}

byId("train").onsubmit = (event) => {
  event.preventDefault();
  attempt(async () => {
    say(byId("notice"), "Uploading and checking the faces…");
    const reply = await call("train", { method: "POST", body: new FormData(event.target) });
    say(byId("notice"), `Accepted, with ${(await reply.json()).dataset.faces} faces.`);
  });
};
byId("key").onchange = () => attempt(() => {});
attempt(() => {});
