export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

/** A POST if there is a body, and else a GET. Rejects with the server's own sentence. */
export async function api(path, body) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(token.get())}`, "Content-Type": "application/json" };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) })
    .catch(() => Promise.reject(new Error("The server does not answer. Check that engine serve is running.")));
  if (response.status === 401) {
    dispatchEvent(new Event("unauthorized"));
    throw new Error("That token is wrong, or from an earlier start of the server.");
  }
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const content = await (isJson ? response.json() : response.text());
  if (!response.ok) throw new Error(content.error ?? `The server failed with status ${response.status}.`);
  return content;
}
