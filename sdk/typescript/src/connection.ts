import type { Timeout } from "./timeout.js";

/** The outcome of a request. The status is 0 if there was no answer, or none in JSON. */
export type Reply<Answer> = { ok: true; answer: Answer } | { ok: false; status: number; error: string };

function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function isTemporary(status: number): boolean {
  return status === 0 || status === 408 || status === 429 || status >= 500;
}

const maxTries = 3;
const maxPauseMs = 3_600_000;

/** Makes requests, and keeps to the server's `Retry-After`. */
export class Connection {
  private readonly url: string;
  private readonly pausedUntil = new Map<string, number>();
  private readonly inFlight = new Set<AbortController>();

  constructor(
    url: string,
    private readonly key: string | undefined,
    private readonly allowed: () => boolean,
  ) {
    this.url = url.replace(/\/+$/, "");
  }

  /** Returns how much longer the server has asked not to be called on a path. */
  pauseMs(path: string): number {
    return Math.max((this.pausedUntil.get(path) ?? 0) - performance.now(), 0);
  }

  abort(): void {
    for (const request of this.inFlight) request.abort();
  }

  /** Posts once. With `keepalive` the request outlives the page, and so cannot wait to be gzipped. */
  async post<Answer>(path: string, text: string, timeout: Timeout, keepalive = false): Promise<Reply<Answer>> {
    const request = new AbortController();
    this.inFlight.add(request);
    const reply = this.send<Answer>(path, text, { keepalive, signal: request.signal });
    if (!(await timeout.within(reply))) request.abort();
    this.inFlight.delete(request);
    return reply;
  }

  private async send<Answer>(path: string, text: string, { keepalive, signal }: RequestInit): Promise<Reply<Answer>> {
    try {
      const headers: Record<string, string> = { "Content-Type": "application/json" };
      if (this.key) headers.Authorization = `Bearer ${this.key}`;
      let body: string | ArrayBuffer = text;
      if (!keepalive && text.length > 1024 && typeof CompressionStream !== "undefined") {
        body = await new Response(new Blob([text]).stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
        headers["Content-Encoding"] = "gzip";
      }
      if (!this.allowed()) return { ok: false, status: 0, error: "there is no consent" };
      if (this.pauseMs(path) > 0) return { ok: false, status: 429, error: "the server has asked for a pause" };
      const init: RequestInit = { method: "POST", headers, body, keepalive, redirect: "error", signal };
      const response = await fetch(this.url + path, init);
      if (response.ok) return { ok: true, answer: (await response.json()) as Answer };
      this.pause(path, response.headers.get("Retry-After"));
      const refusal = (await response.json().catch(() => null)) as { error?: string } | null;
      return { ok: false, status: response.status, error: `status ${response.status}: ${refusal?.error ?? response.statusText}` };
    } catch (error) {
      return { ok: false, status: 0, error: describe(error) };
    }
  }

  private pause(path: string, retryAfter: string | null): void {
    const ms = Number(retryAfter) * 1000 || Date.parse(retryAfter ?? "") - Date.now();
    if (ms > 0) this.pausedUntil.set(path, performance.now() + Math.min(ms, maxPauseMs));
  }

  /** Posts the same request again after a temporary failure, while there is time. */
  async ask<Answer>(path: string, request: object, timeout: Timeout): Promise<Reply<Answer>> {
    const text = JSON.stringify(request);
    for (let tries = 1; ; tries++) {
      const reply = await this.post<Answer>(path, text, timeout);
      const waitMs = Math.max(this.pauseMs(path) + 1, 50 * tries * (1 + Math.random()));
      if (reply.ok || !isTemporary(reply.status) || tries === maxTries || waitMs >= timeout.leftMs) return reply;
      await timeout.within(sleep(waitMs));
    }
  }
}
