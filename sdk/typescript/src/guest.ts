import { randomId } from "./queue.js";

/** Returns a new guest's id, with the secret that later proves it to be this device's. */
export function newGuest(): { id: string; secret: string } {
  const secret = randomId(16);
  return { id: `guest-${sha256(secret).slice(0, 32)}`, secret };
}

/** Returns the first 32 bits of the fractions of a root of the first primes, which are SHA-256's constants. */
function rootsOfPrimes(count: number, root: (n: number) => number): number[] {
  const primes: number[] = [];
  for (let n = 2; primes.length < count; n++) if (primes.every((prime) => n % prime !== 0)) primes.push(n);
  return primes.map((prime) => ((root(prime) % 1) * 2 ** 32) | 0);
}

const rotate = (word: number, bits: number): number => (word >>> bits) | (word << (32 - bits));

/**
 * Hashes ASCII text of up to 55 bytes, which is one block (FIPS 180-4, section 6.2). The browser's own
 * SHA-256 is missing from pages that are not served over HTTPS, and would make `logout` wait.
 */
function sha256(text: string): string {
  const schedule = new DataView(new ArrayBuffer(64 * 4));
  const word = (index: number): number => schedule.getInt32(4 * index);
  for (let i = 0; i < text.length; i++) schedule.setUint8(i, text.charCodeAt(i));
  schedule.setUint8(text.length, 0x80);
  schedule.setInt32(4 * 15, 8 * text.length);
  for (let t = 16; t < 64; t++) {
    const [x, y] = [word(t - 15), word(t - 2)];
    const mixed = (rotate(x, 7) ^ rotate(x, 18) ^ (x >>> 3)) + (rotate(y, 17) ^ rotate(y, 19) ^ (y >>> 10));
    schedule.setInt32(4 * t, mixed + word(t - 16) + word(t - 7));
  }
  const start = rootsOfPrimes(8, Math.sqrt);
  const end = rootsOfPrimes(64, Math.cbrt).reduce(([a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0], constant, t) => {
    const first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + constant + word(t);
    const second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    return [(first + second) | 0, a, b, c, (d + first) | 0, e, f, g];
  }, start);
  return end.map((value, i) => ((value + (start[i] ?? 0)) >>> 0).toString(16).padStart(8, "0")).join("");
}
