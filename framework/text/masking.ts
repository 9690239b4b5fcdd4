// Secrets are masked where text leaves the process, and nowhere earlier: what a program reads, such as an error that a
// test has caught, stays whole. The client tells this module of every secret value and every object's name that passes
// through it. `redact` then finds the stretches of a text that are a secret, in any of its usual spellings, or that have
// the shape of a credential. A stretch that lies within a name is spared, since a Secret with `username: shop` must not
// hide the pod `shop-6d5f`. Half a secret is not recognised, so text is cut only with `startOf` and `endOf`.
import { stripVTControlCharacters } from 'node:util';

const MASK = '[redacted]';
// Masking every "1" or "on" would leave nothing to read.
const SHORTEST_SECRET = 4;
const NOT_SECRET = /^(true|false|null|none|default)$/i;
const URL_PASSWORD = /(?<=\w:\/\/[^\s:/@]{0,200}:)[^\s/"'<>]+(?=@)/g;
const CREDENTIALS = [
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g,
  /\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}/g,
  /(?<=\bAuthorization"?: ?"?(?:Bearer|Basic) )[\w.~+/=-]+/gi,
];

// Assertion libraries cut a long value short, which leaves its start before an ellipsis.
const CUT_MARK = /…|\.\.\./;
const SHORTEST_START = 8;
const LONGEST_NAME = 253;
const MOST_NAMES = 50_000;

type Stretch = [from: number, to: number];

const spellings = new Set<string>();
const names = new Set<string>();
const phrases = new Set<string>();

/** Lets output.ts guard the process once there is something to hide, so that an import installs no handler. */
export const masking = { onFirstSecret: (): void => undefined };

/** From now on `redact` masks this value: as it is, line by line, and in base64, JSON and URL spelling. */
export function rememberSecret(value: string): void {
  const trimmed = value.trim();
  if (trimmed.length < SHORTEST_SECRET || NOT_SECRET.test(trimmed) || spellings.has(trimmed)) return;
  const lines = trimmed.split('\n').map((line) => line.trim());
  const found = [
    trimmed,
    ...lines.filter((line) => line.length >= SHORTEST_SECRET),
    ...[value, trimmed].map((text) => Buffer.from(text).toString('base64')),
    JSON.stringify(trimmed).slice(1, -1),
    encodeURIComponent(Buffer.from(trimmed).toString()),
  ];
  if (spellings.size === 0) masking.onFirstSecret();
  for (const spelling of found) spellings.add(spelling);
}

/** From now on `redact` spares this name of an object, title or path, wherever it stands whole. */
export function rememberName(name: string): void {
  const known = /^[\w.-]+$/.test(name) ? names : phrases;
  if (name !== '') known.add(name);
  if (known.size > MOST_NAMES) known.delete(known.values().next().value ?? '');
}

/** The passwords of the URLs in a text, as they are written there. */
export function urlPasswordsIn(text: string): string[] {
  return text.includes('://') ? (text.match(URL_PASSWORD) ?? []) : [];
}

function occurrences(text: string, part: string): Stretch[] {
  const found: Stretch[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length))
    found.push([at, at + part.length]);
  return found;
}

function cutStarts(text: string, secret: string): Stretch[] {
  if (secret.length <= SHORTEST_START) return [];
  return occurrences(text, secret.slice(0, SHORTEST_START)).flatMap(([from, to]): Stretch[] => {
    const rest = text.slice(to, from + secret.length + 2).search(CUT_MARK);
    return rest >= 0 && secret.startsWith(text.slice(from, to + rest)) ? [[from, to + rest]] : [];
  });
}

function isInName(text: string, [from, to]: Stretch): boolean {
  const before = /[\w.-]*$/.exec(text.slice(Math.max(0, from - LONGEST_NAME), from))?.[0] ?? '';
  const after = /^[\w.-]*/.exec(text.slice(to, to + LONGEST_NAME))?.[0] ?? '';
  const secret = text.slice(from, to);
  // The second is for a name that ends a sentence, or that is one label of a host's name.
  const label = before.slice(before.lastIndexOf('.') + 1) + secret + after.split('.')[0];
  return names.has(before + secret + after.replace(/\.+$/, '')) || names.has(label);
}

/** In order, and with those that overlap joined. */
function secretStretches(text: string): Stretch[] {
  const isCut = CUT_MARK.test(text);
  const values = [...spellings]
    .flatMap((secret) => [...occurrences(text, secret), ...(isCut ? cutStarts(text, secret) : [])])
    .filter((stretch) => !isInName(text, stretch));
  const spared = values.length > 0 ? [MASK, ...phrases].flatMap((phrase) => occurrences(text, phrase)) : [];
  const shapes = [...CREDENTIALS, ...(text.includes('://') ? [URL_PASSWORD] : [])].flatMap((shape) =>
    [...text.matchAll(shape)].map(({ index, 0: match }): Stretch => [index, index + match.length]),
  );
  const found = [...shapes, ...values.filter(([from, to]) => !spared.some(([a, b]) => a <= from && to <= b))];

  const joined: Stretch[] = [];
  for (const [from, to] of found.sort(([a], [b]) => a - b)) {
    const last = joined.at(-1);
    if (last && from < last[1]) last[1] = Math.max(last[1], to);
    else joined.push([from, to]);
  }
  return joined;
}

function mask(text: string): string {
  const stretches = secretStretches(text);
  const kept = stretches.map(([from], index) => text.slice(stretches[index - 1]?.[1] ?? 0, from));
  return [...kept, text.slice(stretches.at(-1)?.[1] ?? 0)].join(MASK);
}

/** Masks remembered secrets, private keys, tokens and the passwords of URLs. It is for text that is about to be shown. */
export function redact(text: string): string {
  // A colour code may lie within a secret's value, or be put there by a program that highlights a part of it.
  return text.includes('\u001b') ? mask(stripVTControlCharacters(mask(text))) : mask(text);
}

/** Around a cut: a known secret, or else a word, which may be a secret that is learnt later. */
function unbreakableAt(text: string, cut: number): Stretch {
  const [before = '', after = ''] = [
    /(?<=\s)\S*$/.exec(text.slice(Math.max(0, cut - 100), cut))?.[0],
    /^\S*(?=\s)/.exec(text.slice(cut, cut + 100))?.[0],
  ];
  const isInWord = /^\S\S$/.test(text.slice(cut - 1, cut + 1));
  const word: Stretch = isInWord ? [cut - before.length, cut + after.length] : [cut, cut];
  const secrets = secretStretches(text);
  const around = (at: number) => secrets.find(([from, to]) => from < at && at < to);
  return [around(word[0])?.[0] ?? word[0], around(word[1])?.[1] ?? word[1]];
}

// Enough for any key or token that straddles a cut.
const SEARCHED = 64 * 1024;

/** At most the first `most` characters, and no half of a secret. */
export function startOf(text: string, most: number): string {
  return text.length <= most ? text : text.slice(0, unbreakableAt(text.slice(0, most + SEARCHED), most)[0]);
}

/** At most the last `most` characters, and no half of a secret. */
export function endOf(text: string, most: number): string {
  const end = text.slice(-most - SEARCHED);
  return text.length <= most ? text : end.slice(unbreakableAt(end, end.length - most)[1]);
}
