// kubectl reads YAML with go-yaml 2, which is YAML 1.1 without sexagesimals and with Go's number syntax.
// Neither schema of the yaml package matches it, so plain scalars are typed here.

export type Scalar = string | number | bigint | boolean | null;

const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const NULL = /^(|~|null|Null|NULL)$/;
const INTEGER = /^([-+]?)(0x[\da-f]+|0b[01]+|0o?[0-7]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** The value of an unquoted scalar. Timestamps stay text; an integer that a number cannot hold is a bigint. */
export function readPlainScalar(text: string): Scalar {
  if (NULL.test(text)) return null;
  if (TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  if (/^\.(nan|NaN|NAN)$/.test(text)) return NaN;
  if (/^[-+]?\.(inf|Inf|INF)$/.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  if (!/^[-+.\d]/.test(text)) return text;

  const digits = text.startsWith('.') ? text.replace(/(?<=\d)_(?=\d)/g, '') : text.replaceAll('_', '');
  const integer = readInteger(digits);
  if (integer !== undefined) return integer;
  return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}

function readInteger(digits: string): number | bigint | undefined {
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  if (magnitude === undefined) return undefined;
  const value = BigInt(magnitude.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
  const limit = sign ? 2n ** 63n : 2n ** 64n;
  if (value >= limit || value < -(2n ** 63n)) return undefined;
  // kubectl's second pass, over JSON, has no unsigned integers.
  return Number.isSafeInteger(Number(value)) || value >= 2n ** 63n ? Number(value) : value;
}

/** The value of a scalar with an explicit tag, or undefined if its text is not of that type. */
export function readTaggedScalar(tag: string, text: string): Scalar | undefined {
  const value = readPlainScalar(text);
  switch (tag.replace('tag:yaml.org,2002:', '!!')) {
    case '!!null':
      return value === null ? null : undefined;
    case '!!bool':
      return typeof value === 'boolean' ? value : undefined;
    case '!!int':
      return readInteger(text.replaceAll('_', ''));
    case '!!float':
      return typeof value === 'number' || typeof value === 'bigint' ? Number(value) : undefined;
    case '!!binary':
      return /^[A-Za-z\d+/=\s]*$/.test(text) ? Buffer.from(text, 'base64').toString() : undefined;
    default:
      return text;
  }
}

/** kubectl prints a float that is used as a key as Go prints a float32. */
export function numberAsKey(value: number, text: string): string {
  if (readInteger(text.replaceAll('_', '')) !== undefined) return String(value);
  const single = Math.fround(value);
  const candidates = Array.from({ length: 9 }, (_, digits) => single.toExponential(digits));
  const shortest = candidates.find((candidate) => Math.fround(Number(candidate)) === single) ?? '';
  const exponent = Number(shortest.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? shortest.replace(/(?<=e[-+])\d$/, '0$&') : String(Number(shortest));
}
