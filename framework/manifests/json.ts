import { randomUUID } from 'node:crypto';

/** JSON.stringify that writes a bigint as its digits. */
export function toJson(value: unknown): string {
  const marker = randomUUID();
  return JSON.stringify(value, (_, item: unknown) => (typeof item === 'bigint' ? `${marker}${item}` : item)).replace(
    new RegExp(`"${marker}(-?\\d+)"`, 'g'),
    '$1',
  );
}

/** JSON.parse that reads an integer too large for a number as a bigint. */
export function fromJson(text: string): unknown {
  const marker = randomUUID();
  const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${marker}${token}"` : token,
  );
  return JSON.parse(marked, (_, item: unknown) =>
    typeof item === 'string' && item.startsWith(marker) ? BigInt(item.slice(marker.length)) : item,
  );
}
