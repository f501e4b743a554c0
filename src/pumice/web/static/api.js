// Requests to the dashboard's own server.

export async function get(path, seconds = 15) {
  const reply = await fetch(`/api/${path}`, { signal: AbortSignal.timeout(seconds * 1000) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

export const jobPath = (job) => ["jobs", job.namespace, job.kind, job.name].map(encodeURIComponent).join("/");
