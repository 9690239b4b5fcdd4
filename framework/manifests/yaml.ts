// Turns text into the objects that kubectl would send for it. kubectl's parser, go-yaml 2, is not quite any YAML
// standard, and this is no imitation of it. What people commonly write is read here, with the line of each object: the
// yaml package gives the structure, and unquoted values are typed by YAML 1.1's rules. A document with anything else
// in it, or with an error, is in doubt. It goes to kubectl, and is refused by line if kubectl is absent or refuses too.
//
// The limits are checked token by token, before a tree exists, and also hold for what goes to kubectl.
import { devNull } from 'node:os';
import { type Alias, Composer, CST, isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, Parser, visit } from 'yaml';
import type { ParsedNode, Scalar, YAMLError, YAMLMap } from 'yaml';
import { runProgram } from '../os/index.js';
import { isRecord, messageOf, SetupError } from '../text/index.js';
import { fromJson } from './json.js';
import { type Manifest, toManifests } from './manifest.js';

const MAX_BYTES = 16 * 1024 * 1024;
const MAX_DEPTH = 200;
const MAX_TOKENS = 2_000_000;
const MAX_ALIASED_VALUES = 200_000;
const TOO_DEEP = `values are nested deeper than the limit of ${MAX_DEPTH}`;

export interface ParseOptions {
  /** Finds kubectl. It is asked only for a document that is in doubt. */
  kubectl?: () => Promise<string>;
  signal?: AbortSignal;
}

export function refuseOversized(source: string, bytes: number): void {
  if (bytes <= MAX_BYTES) return;
  throw new SetupError(
    `${source} is too large: ${bytes} bytes, and the limit is ${MAX_BYTES / 1024 / 1024} MiB`,
    'split it into several files',
  );
}

/** Reads YAML or JSON. `source` names the text in errors. */
export async function parseManifests(text: string, source: string, options: ParseOptions = {}): Promise<Manifest[]> {
  refuseOversized(source, Buffer.byteLength(text));
  const aliased = { values: 0, characters: 0 };
  const manifests = [];
  let firstLine = 1;
  for (const part of splitDocuments(text)) {
    const reader = new DocumentReader(part, source, firstLine, aliased);
    const found = reader.read();
    const { doubt } = reader;
    const values = doubt ? await askKubectl(part, doubt, options) : found.map(({ value }) => value);
    for (const [index, value] of values.entries()) {
      const origin = (found[index] ?? found[0])?.origin ?? source;
      manifests.push(toManifests(value, origin, (item) => reader.origins.get(item)));
    }
    firstLine += part.split('\n').length - 1;
  }
  return manifests.flat();
}

/** Cuts before each `---`, and between JSON objects that follow each other, as jq prints them. */
export function splitDocuments(text: string): string[] {
  // Files that were joined with cat have a byte order mark at the start of each part.
  const clean = text.replace(/\r\r\n|\r\n?/g, '\n').replace(/^\uFEFF/gm, '');
  return clean
    .split(/(?<=\n)(?=---[\s#])/)
    .flatMap((part) => (/^\s*\{/.test(part) ? part.split(/(?<=\}\n)(?=\s*\{)/) : part.replace(/^---#/, '--- #')));
}

async function askKubectl(text: string, doubt: SetupError, { kubectl, signal }: ParseOptions): Promise<unknown[]> {
  if (!kubectl) throw doubt;
  const refusal = (why: string) => new SetupError(`${doubt.problem} (${why})`, doubt.fix);
  const args = ['patch', '--local', '--filename=-', '--type=merge', '--patch={}', '--output=json'];
  const options = { input: text, env: { KUBECONFIG: devNull }, signal, check: false };
  const { exitCode, stdout, stderr } = await kubectl()
    .then((path) => runProgram(path, args, options))
    .catch((error: unknown) => {
      signal?.throwIfAborted();
      throw refusal(`kubectl may read it, but ${error instanceof SetupError ? error.problem : messageOf(error)}`);
    });
  if (exitCode === 0) return stdout.split(/^(?=\{)/m).map(fromJson);
  // Its other messages quote the whole object, which may be a Secret.
  throw refusal(`kubectl refuses the document too${/ yaml(: .*)/.exec(stderr)?.[1]?.replace(/line \d+: /, '') ?? ''}`);
}

class DocumentReader {
  /** Where each mapping starts. */
  readonly origins = new WeakMap<object, string>();
  /** The first reason not to trust what was read. */
  doubt: SetupError | undefined;
  private readonly lines = new LineCounter();
  private readonly targets = new Map<Alias, ParsedNode | undefined>();

  constructor(
    private readonly text: string,
    private readonly source: string,
    private readonly firstLine: number,
    /** What aliases have added to the whole input. */
    private readonly aliased: { values: number; characters: number },
  ) {}

  read(): { value: unknown; origin: string }[] {
    const composer = new Composer({ schema: 'failsafe', resolveKnownTags: false, uniqueKeys: false });
    return [...composer.compose(this.tokens())].flatMap(({ contents, errors: [error] }) => {
      if (error) {
        const invalid = this.error(error.pos[0], `invalid YAML: ${error.message}`, fixFor(this.text, error));
        // kubectl silently drops what follows the top mapping, such as a key that is indented less than the first.
        const isSurplus = error.code === 'UNEXPECTED_TOKEN' && error.pos[0] >= (contents?.range[1] ?? 0);
        if (isSurplus && !/^\s*\{\s*"/.test(this.text)) throw invalid;
        this.doubt = invalid;
      }
      if (!contents) return [];
      const anchors = new Map<string, ParsedNode>();
      visit(contents, {
        Node: (_, node) => {
          if (isAlias(node)) this.targets.set(node, anchors.get(node.source));
          else if (node.anchor) anchors.set(node.anchor, node as ParsedNode);
        },
      });
      const value = this.value(contents, 0);
      return value === null ? [] : [{ value, origin: this.originAt(contents.range[0]) }];
    });
  }

  private *tokens(): Generator<CST.Token> {
    const parser = new Parser(this.lines.addNewLine);
    this.lines.addNewLine(0);
    let count = 0;
    let isScalarNext = false;
    let isAfterDash = false;
    for (const lexeme of new Lexer().lex(this.text)) {
      const { offset, stack } = parser;
      // The stack also holds the document, and the value that is being read.
      if (stack.length > MAX_DEPTH + 2) throw this.error(offset, TOO_DEEP);
      if (++count > MAX_TOKENS)
        throw this.error(offset, `the document is past the limit of ${MAX_TOKENS} tokens`, 'split it with ---');
      if (lexeme === ':' && /[,\]}]/.test(this.text.charAt(offset + 1)))
        this.doubt ??= this.error(offset, 'a word that ends in a colon may be a key or text', 'put it in quotes');

      // A lone dash, as in [wget, -O, -, url], is text. The lexer takes it for an item's mark before an empty value.
      const isDash = lexeme === '-' && !isScalarNext && stack.at(-1)?.type === 'flow-collection';
      if (lexeme !== CST.SCALAR && !(lexeme === '' && isAfterDash)) {
        if (isScalarNext || isDash) yield* parser.next(CST.SCALAR);
        yield* parser.next(lexeme);
        isAfterDash = isDash || (isAfterDash && lexeme.trim() === '');
      }
      isScalarNext = lexeme === CST.SCALAR;
    }
    yield* parser.end();
  }

  /** `alias` is the outermost one being expanded. */
  private value(node: ParsedNode | null, depth: number, alias?: ParsedNode): unknown {
    if (node === null) return null;
    if (depth > MAX_DEPTH)
      throw this.error((alias ?? node).range[0], TOO_DEEP, alias && 'check for an alias inside its own anchor');
    if (alias) this.countAliased(node, alias);
    if (isScalar(node)) return this.scalar(node);
    if (isSeq(node)) return node.items.map((item) => this.value(item, depth + 1, alias));
    if (isMap(node)) return this.mapping(node, depth + 1, alias);

    const target = this.targets.get(node);
    if (target) return this.value(target, depth + 1, alias ?? node);
    const fix = `define &${node.source} earlier in the same document, or put the text in quotes`;
    return this.unsure(node, `the alias *${node.source} has no anchor`, fix);
  }

  private countAliased(node: ParsedNode, alias: ParsedNode): void {
    if (isScalar(node)) this.aliased.characters += node.source.length;
    if (++this.aliased.values <= MAX_ALIASED_VALUES && this.aliased.characters <= MAX_BYTES) return;
    const limit = `${MAX_ALIASED_VALUES} values or ${MAX_BYTES} characters`;
    throw this.error(alias.range[0], `aliases expand beyond the limit of ${limit}`, 'use fewer aliases of aliases');
  }

  private scalar(node: Scalar.Parsed): unknown {
    const { tag, source, type, range } = node;
    if (tag && tag !== 'tag:yaml.org,2002:str') return this.unsure(node, `the tag ${tag} is not known`, 'remove it');
    if (type === 'QUOTE_DOUBLE' && /\\\n[ \t]*\n/.test(this.text.slice(range[0], range[1])))
      return this.unsure(node, 'parsers disagree on an empty line after an escaped line end', 'write it as \\n');
    if (tag || type !== 'PLAIN') return source;
    const value = readUnquoted(source);
    return value === undefined ? this.unsure(node, `${source} may be a number or text`, 'put it in quotes') : value;
  }

  // As in kubectl, what comes later wins: a repeated key, and also a merge key over the keys above it.
  private mapping(node: YAMLMap.Parsed, depth: number, alias?: ParsedNode): object {
    const entries = node.items.flatMap(({ key, value: child }): [string, unknown][] => {
      const value = this.value(child, depth, alias);
      const isMerge = isScalar(key) && key.source === '<<' && key.type === 'PLAIN' && !key.tag;
      if (!isMerge) return [[this.key(key, depth, alias), value]];
      const merged = [value].flat().reverse();
      if (!merged.every(isRecord)) this.unsure(key, 'the merge key << takes a mapping or a sequence of them');
      return merged.filter(isRecord).flatMap(Object.entries);
    });
    const mapping = Object.fromEntries(entries);
    this.origins.set(mapping, this.originAt(node.range[0]));
    return mapping;
  }

  private key(node: ParsedNode, depth: number, alias?: ParsedNode): string {
    const key = this.value(node, depth, alias);
    const isWhole = typeof key === 'number' && isScalar(node) && /^(0|[1-9]\d{0,14})$/.test(node.source);
    if (typeof key === 'string' || typeof key === 'boolean' || isWhole) return String(key);
    const fix = isMap(node) ? 'if this is a {{ template }}, render it first' : 'put the key in quotes';
    this.unsure(node, 'a key is not text', fix);
    return '';
  }

  private unsure(node: ParsedNode, problem: string, fix?: string): undefined {
    this.doubt ??= this.error(node.range[0], problem, fix);
  }

  private error(offset: number, problem: string, fix?: string): SetupError {
    return new SetupError(`${this.originAt(offset)}: ${problem}`, fix);
  }

  private originAt(offset: number): string {
    return `${this.source}:${this.lines.linePos(offset).line + this.firstLine - 1}`;
  }
}

/** Undefined for the unusual ways to write a number. Times and dates stay text, unlike in the package's 1.1 schema. */
function readUnquoted(text: string): unknown {
  if (/^(|~|null|Null|NULL)$/.test(text)) return null;
  if (/^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  if (/^0o?[0-7]{1,16}$/.test(text)) return parseInt(text.replace('o', ''), 8);
  if (/^(0|-?[1-9]\d{0,18})$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text))
    return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  if (/^-?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text))
    return Number.isFinite(Number(text)) ? Number(text) : text;
  const digits = /^[-+.\d]/.test(text) ? text.replaceAll('_', '') : '';
  const mayBeNumber = /^[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|0x[\da-f]+|0[bo][-+]?\d+|\.inf|\.nan)$/i.test(digits);
  return mayBeNumber ? undefined : text;
}

function fixFor(text: string, error: YAMLError): string | undefined {
  if (error.code === 'TAB_AS_INDENT') return 'indent with spaces';
  if (/(^ *|:)\u00a0/m.test(text)) return 'replace the no-break spaces with plain ones';
  if (/^```/m.test(text)) return 'remove the Markdown fence';
  if (/^[ \t]*\/[/*]/m.test(text)) return 'remove the // and /* */ comments';
  return /\{\{.{0,200}\}\}/.test(text) ? 'if this is a Helm template, install its chart with ns.helm()' : undefined;
}
