import { LineCounter, parseAllDocuments, type YAMLError } from 'yaml';
import { SetupError } from '../text/index.js';
import { refuseOversized } from './limits.js';
import { endOf, indentLooseLines } from './loose-indentation.js';
import { type Manifest, toManifests } from './manifest.js';
import { YamlValues } from './yaml-values.js';

/** Reads YAML or JSON as kubectl does. `source` names the text in errors. */
export function parseManifests(text: string, source: string): Manifest[] {
  refuseOversized(source, Buffer.byteLength(text));
  // Files that were joined with cat have a byte order mark at the start of each part.
  const clean = text.replace(/\r\n?/g, '\n').replace(/^\uFEFF/gm, '');
  return splitJsonStream(clean).flatMap(({ part, firstLine }) => parsePart(part, source, firstLine));
}

function parsePart(text: string, source: string, firstLine: number): Manifest[] {
  let parsed = parseDocuments(text);
  if (parsed.error) {
    const repaired = parseDocuments(indentLooseLines(text));
    if (!repaired.error || repaired.errorLine > parsed.errorLine) parsed = repaired;
  }
  if (parsed.escapedApostrophes.length > 0) parsed = parseDocuments(without(parsed.text, parsed.escapedApostrophes));
  const { documents, lines, error } = parsed;
  const originAt = (offset: number) => `${source}:${lines.linePos(offset).line + firstLine - 1}`;
  if (error) throw new SetupError(`${originAt(error.pos[0])}: invalid YAML: ${error.message}`, fixFor(text, error));

  const values = new YamlValues(originAt);
  return documents.flatMap(({ contents }) => {
    const value = contents && values.read(contents);
    if (contents === null || value === null) return [];
    return toManifests(value, originAt(contents.range[0]), (item) => values.origins.get(item));
  });
}

function parseDocuments(text: string) {
  const lines = new LineCounter();
  const options = { schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false, prettyErrors: false };
  const documents = parseAllDocuments(text, { ...options, lineCounter: lines });
  const errors = documents.flatMap((document) => document.errors);
  // kubectl tolerates these two.
  const isEscapedApostrophe = ({ code, message }: YAMLError) => code === 'BAD_DQ_ESCAPE' && message.endsWith("\\'");
  const isTightComment = ({ message }: YAMLError) => message.startsWith('Comments must be separated');
  const error = errors.find((found) => !isEscapedApostrophe(found) && !isTightComment(found));
  const escapedApostrophes = errors.filter(isEscapedApostrophe).map(({ pos }) => pos[0]);
  return { text, documents, lines, error, escapedApostrophes, errorLine: error ? lines.linePos(error.pos[0]).line : 0 };
}

function without(text: string, offsets: number[]): string {
  return [-1, ...offsets].map((offset, index) => text.slice(offset + 1, offsets[index])).join('');
}

function fixFor(text: string, error: YAMLError): string | undefined {
  if (error.code === 'TAB_AS_INDENT') return 'indent with spaces';
  if (/(^ *|:)\u00a0/m.test(text)) return 'replace the no-break spaces with plain ones';
  if (/^```/m.test(text)) return 'remove the Markdown fence';
  if (/^\s*\/[/*]/m.test(text)) return 'remove the // and /* */ comments';
  return /\{\{.*\}\}/.test(text) ? 'if this is a Helm template, install its chart with ns.helm()' : undefined;
}

/** JSON objects may follow each other with no `---` between them, as jq prints them. */
function splitJsonStream(text: string): { part: string; firstLine: number }[] {
  const parts = [];
  let firstLine = 1;
  for (let rest = text; ;) {
    const end = /^\s*\{/.test(rest) ? endOf(rest, rest.indexOf('{')) : undefined;
    if (end === undefined || !/^\s*\{/.test(rest.slice(end))) return [...parts, { part: rest, firstLine }];
    const part = rest.slice(0, end);
    parts.push({ part, firstLine });
    firstLine += part.split('\n').length - 1;
    rest = rest.slice(end);
  }
}
