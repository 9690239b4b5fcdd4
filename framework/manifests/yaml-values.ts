import { type Alias, isAlias, isMap, isScalar, isSeq, type ParsedNode, type Scalar, visit, type YAMLMap } from 'yaml';
import { SetupError } from '../text/index.js';
import { MAX_ALIASED_CHARACTERS, MAX_ALIASED_VALUES, MAX_DEPTH } from './limits.js';
import { isRecord } from './manifest.js';
import { numberAsKey, readPlainScalar, readTaggedScalar } from './scalars.js';

/** Turns the parsed documents of one input into the values that kubectl would send. */
export class YamlValues {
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
