import { readFileSync } from 'node:fs';
import type { KubernetesObject } from '@kubernetes/client-node';
import { packagePath } from '../os/index.js';

interface Attribute {
  name: string;
  baseName: string;
  type: string;
}

type Fields = Record<string, unknown>;

const CUSTOM_RESOURCE: Attribute[] = [{ name: 'metadata', baseName: 'metadata', type: 'V1ObjectMeta' }];

let models: Record<string, Attribute[]> | undefined;

/** From a table that the build makes of client-node's models, so that reading objects does not import it. */
function attributesOfModel(name: string): Attribute[] | undefined {
  models ??= JSON.parse(readFileSync(packagePath('dist/model-fields.json'), 'utf8')) as Record<string, Attribute[]>;
  return Object.hasOwn(models, name) ? models[name] : undefined;
}

const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

/** A Date that is written back exactly as it was read: the API server keeps microseconds, and Dates do not. */
function dateOf(text: string): Date {
  const date = new Date(text);
  const toJSON = (): string => (date.getTime() === Date.parse(text) ? text : date.toISOString());
  return Object.defineProperty(date, 'toJSON', { value: toJSON });
}

function reviveValue(value: unknown, type: string): unknown {
  if (typeof value === 'string') return type === 'Date' || type === 'V1MicroTime' ? dateOf(value) : value;
  if (Array.isArray(value)) return value.map((item) => reviveValue(item, type.slice('Array<'.length, -1)));
  if (typeof value === 'object' && value) reviveFields(value as Fields, attributesOfModel(type) ?? []);
  return value;
}

function reviveFields(fields: Fields, attributes: Attribute[]): void {
  for (const { name, baseName, type } of attributes) {
    if (fields[baseName] === undefined) continue;
    fields[baseName] = reviveValue(fields[baseName], type);
    // client-node calls `from` `_from`. The alias is hidden, so that the object is still valid to send.
    if (name !== baseName) Object.defineProperty(fields, name, { get: () => fields[baseName], configurable: true });
  }
}

function attributesOf({ apiVersion = '', kind = '' }: KubernetesObject): Attribute[] {
  const [version = '', group = 'core'] = apiVersion.split('/').reverse();
  if (group.includes('.') && !group.endsWith('.k8s.io')) return CUSTOM_RESOURCE;
  const name = capitalized(version) + kind;
  return attributesOfModel(capitalized(group.split('.')[0] ?? '') + name) ?? attributesOfModel(name) ?? CUSTOM_RESOURCE;
}

/** Gives raw JSON the shape that client-node's types promise, in place, and keeps the fields that they lack. */
export function revive<T extends KubernetesObject>(raw: T): T {
  reviveFields(raw as Fields, attributesOf(raw));
  return raw;
}

/** A copy that can be changed without touching what other waits and histories hold. */
export function copyOf<T extends KubernetesObject>(object: T): T {
  return revive(JSON.parse(JSON.stringify(object)) as T);
}
