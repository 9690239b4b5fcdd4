const MASK = '[redacted]';
// Masking every "1" or "on" would leave nothing to read.
const SHORTEST_SECRET = 4;
const NOT_SECRET = /^(true|false|null|none|default)$/i;
const CREDENTIALS = [
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)/g,
  /\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}/g,
  /(?<=\bAuthorization"?: ?"?(?:Bearer|Basic) )[\w.~+/=-]+/gi,
];

// Assertion libraries cut a long value short, which leaves its start before an ellipsis.
const CUT_MARK = /…|\.\.\./;
const SHORTEST_START = 8;

const spellings = new Set<string>();
let longestFirst: string[] | undefined;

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
  for (const spelling of found) spellings.add(spelling);
  longestFirst = undefined;
}

function maskCutStarts(text: string, secret: string): string {
  const start = secret.slice(0, SHORTEST_START);
  if (secret.length <= SHORTEST_START || !text.includes(start)) return text;
  const [before = '', ...rests] = text.split(start);
  const masked = rests.map((rest) => {
    const cut = rest.search(CUT_MARK);
    return cut >= 0 && secret.startsWith(start + rest.slice(0, cut)) ? MASK + rest.slice(cut) : start + rest;
  });
  return before + masked.join('');
}

/** Masks remembered secrets, private keys and tokens. Call it before cutting a text: half a secret is not recognised. */
export function redact(text: string): string {
  longestFirst ??= [...spellings].sort((a, b) => b.length - a.length);
  const masked = CREDENTIALS.reduce((result, pattern) => result.replace(pattern, MASK), text);
  const whole = longestFirst.reduce((result, secret) => result.replaceAll(secret, MASK), masked);
  return CUT_MARK.test(whole) ? longestFirst.reduce(maskCutStarts, whole) : whole;
}
