import { stripVTControlCharacters } from 'node:util';

/** HTML or XML that is safe to embed as it is. */
export class Markup {
  constructor(readonly source: string) {}
}

type Content = Markup | string | number | false | undefined | Content[];

// XML 1.0 has no way to write the other characters, not even as references.
const unwritable = /[^\t\n\r\u0020-\u007E\u00A0-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu;

/** Drops colour codes, and replaces control characters and broken surrogates. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(unwritable, '\uFFFD');
}

function render(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(render).join('');
  if (content === false || content === undefined) return '';
  return printable(String(content)).replace(/[&<>"'\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template for HTML and XML in which every value is text, unless it is `Markup` itself. */
export function markup(strings: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(strings.map((string, index) => string + render(values[index])).join(''));
}

export function relativeUrl(path: string): string {
  return path.split('/').map(encodeURIComponent).join('/');
}
