import { type Alias, isAlias, isMap, isScalar, isSeq, LineCounter, parseAllDocuments, visit } from 'yaml';
import type { ParsedNode, Scalar, YAMLError, YAMLMap } from 'yaml';
import { isRecord, SetupError } from '../text/index.js';
import { endOf, indentLooseLines } from './loose-indentation.js';
import { type Manifest, toManifests } from './manifest.js';
import { numberAsKey, readPlainScalar, readTaggedScalar } from './scalars.js';

const MAX_BYTES = 16 * 1024 * 1024;
const MAX_DEPTH = 200;
/** What aliases may add to one input, in values and in characters of text. */
const MAX_ALIASED_VALUES = 200_000;
const MAX_ALIASED_CHARACTERS = MAX_BYTES;

export function refuseOversized(source: string, bytes: number): void {
  if (bytes <= MAX_BYTES) return;
  throw new SetupError(
    `${source} is too large: ${bytes} bytes, and the limit is ${MAX_BYTES / 1024 / 1024} MiB`,
    'split it into several files',
  );
}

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

/** Turns the parsed documents of one input into the values that kubectl would send. */
class YamlValues {
  /** Where each mapping starts. */
  readonly origins = new WeakMap<object, string>();
  readonly #originAt: (offset: number) => string;
  readonly #targets = new Map<Alias, ParsedNode | undefined>();
  #aliasedValues = 0;
  #aliasedCharacters = 0;

  constructor(originAt: (offset: number) => string) {
    this.#originAt = originAt;
  }

  read(root: ParsedNode): unknown {
    const anchors = new Map<string, ParsedNode>();
    visit(root, {
      Node: (_, node) => {
        if (isAlias(node)) this.#targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node as ParsedNode);
      },
    });
    return this.#value(root, 0);
  }

  /** `alias` is the outermost one being expanded. */
  #value(node: ParsedNode | null, depth: number, alias?: ParsedNode): unknown {
    if (node === null) return null;
    if (depth > MAX_DEPTH) {
      const problem = `values are nested deeper than the limit of ${MAX_DEPTH}`;
      throw this.#error(alias ?? node, problem, 'check for an alias inside its own anchor');
    }
    if (alias) this.#countAliased(node, alias);
    if (isScalar(node)) return this.#scalar(node);
    if (isSeq(node)) return node.items.map((item) => this.#value(item, depth + 1, alias));
    if (isMap(node)) return this.#mapping(node, depth + 1, alias);

    const target = this.#targets.get(node);
    if (!target) {
      const fix = `define &${node.source} earlier in the same document, or put the text in quotes`;
      throw this.#error(node, `the alias *${node.source} has no anchor`, fix);
    }
    return this.#value(target, depth + 1, alias ?? node);
  }

  #countAliased(node: ParsedNode, alias: ParsedNode): void {
    this.#aliasedValues += 1;
    if (isScalar(node)) this.#aliasedCharacters += node.source.length;
    if (this.#aliasedValues <= MAX_ALIASED_VALUES && this.#aliasedCharacters <= MAX_ALIASED_CHARACTERS) return;
    const limit = `${MAX_ALIASED_VALUES} values or ${MAX_ALIASED_CHARACTERS} characters`;
    throw this.#error(alias, `aliases expand beyond the limit of ${limit}`, 'use fewer aliases of aliases');
  }

  #scalar(node: Scalar.Parsed): unknown {
    const { tag, source, type } = node;
    const value = tag ? readTaggedScalar(tag, source) : type === 'PLAIN' ? readPlainScalar(source) : source;
    if (value === undefined) throw this.#error(node, `"${source}" is not a ${tag}`, 'correct or remove the tag');
    if (typeof value === 'number' && !Number.isFinite(value)) {
      throw this.#error(node, `${source} is a number that JSON cannot hold`, 'put it in quotes');
    }
    return value;
  }

  // As in kubectl, what comes later wins: a repeated key, and also a merge key over the keys above it.
  #mapping(node: YAMLMap.Parsed, depth: number, alias?: ParsedNode): object {
    const entries: [string, unknown][] = [];
    for (const pair of node.items) {
      const value = this.#value(pair.value, depth, alias);
      if (!isMergeKey(pair.key)) {
        entries.push([this.#key(pair.key, depth, alias), value]);
        continue;
      }
      for (const merged of [value].flat().reverse()) {
        if (!isRecord(merged)) throw this.#error(pair.key, 'the merge key << takes a mapping or a sequence of them');
        for (const entry of Object.entries(merged)) entries.push(entry);
      }
    }
    const mapping = Object.fromEntries(entries);
    this.origins.set(mapping, this.#originAt(node.range[0]));
    return mapping;
  }

  #key(node: ParsedNode, depth: number, alias?: ParsedNode): string {
    const key = this.#value(node, depth, alias);
    if (typeof key === 'string') return key;
    if (typeof key === 'number' && isScalar(node)) return numberAsKey(key, node.source);
    if (typeof key === 'number' || typeof key === 'bigint' || typeof key === 'boolean') return String(key);
    const fix = isMap(node) ? 'if this is a {{ template }}, render it first' : 'put the key in quotes';
    throw this.#error(node, `a key is ${key === null ? 'null' : 'a collection'}, which JSON cannot hold`, fix);
  }

  #error(node: ParsedNode, problem: string, fix?: string): SetupError {
    return new SetupError(`${this.#originAt(node.range[0])}: ${problem}`, fix);
  }
}

function isMergeKey(node: ParsedNode): boolean {
  return isScalar(node) && node.source === '<<' && (node.tag ? node.tag.endsWith(':merge') : node.type === 'PLAIN');
}
