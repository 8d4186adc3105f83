// What both halves of the page use. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function say(target, text, isError = false) {
  target.textContent = text;
  target.classList.toggle("error", isError);
}

// Fetches a route of this service, and throws its problem's detail.
export async function call(path, options = {}) {
  const key = byId("key").value.trim();
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `Error ${response.status}.` }));
  throw new Error(problem.detail);
}
