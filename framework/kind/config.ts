import { existsSync, readdirSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { type Document, isMap, isScalar, parseAllDocuments, visit } from 'yaml';
import { packagePath, readText } from '../os/index.js';
import { messageOf, SetupError } from '../text/index.js';

export interface KindNode {
  role?: string;
  image?: string;
  extraMounts?: { hostPath?: string }[];
}

/** The fields that kubeproof looks at. kind checks the rest. */
export interface KindConfig {
  nodes: KindNode[];
  networking?: { ipFamily?: string; disableDefaultCNI?: boolean };
  kubeadmConfigPatches?: string[];
}

const HEADER = { kind: 'Cluster', apiVersion: 'kind.x-k8s.io/v1alpha4' };

export const bundledConfig = (name: string): string => packagePath('kind-config', `${name}.yaml`);

function bundledNames(): string[] {
  const files = readdirSync(packagePath('kind-config')).filter((file) => file.endsWith('.yaml'));
  return files.map((file) => basename(file, '.yaml')).filter((name) => !/^(tuning|matrix)/.test(name));
}

export const isBundledConfig = (name: string): boolean => bundledNames().includes(name);

/** `config` is a file, or the name of one in kind-config/. */
export function locateConfig(config = 'default'): string {
  if (isBundledConfig(config)) return bundledConfig(config);
  if (existsSync(config)) return resolve(config);
  throw new SetupError(
    `the kind config ${config} does not exist`,
    `name a file, or one of ${bundledNames().join(', ')}`,
  );
}

// kind reads `tier: 1.10` as text, which a number would not survive as.
function keepLabelsAsWritten(document: Document): void {
  visit(document, {
    Pair(_, { key, value }) {
      if (!isScalar(key) || key.value !== 'labels' || !isMap(value)) return;
      for (const part of value.items.flatMap((label) => [label.key, label.value])) {
        if (isScalar(part)) part.value = part.source;
      }
    },
  });
}

function parseConfig(text: string): unknown {
  // kind reads `yes` and `no` as booleans, as YAML 1.1 does.
  const values = parseAllDocuments(text, { version: '1.1' }).flatMap((document): unknown[] => {
    if (document.errors[0]) throw document.errors[0];
    keepLabelsAsWritten(document);
    const value: unknown = document.toJS();
    return value === null ? [] : [value];
  });
  if (values.length > 1) throw new Error('it holds more than one YAML document');
  return values[0];
}

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const isListOf = (value: unknown, check: (item: unknown) => boolean): boolean =>
  value === undefined || value === null || (Array.isArray(value) && value.every(check));

function findMistake(config: unknown): string | undefined {
  if (!isObject(config)) return 'it is not a YAML mapping';
  for (const [field, value] of Object.entries(HEADER)) {
    if (config[field] !== value) return `it must have "${field}: ${value}"`;
  }
  const isNode = (node: unknown): boolean => isObject(node) && isListOf(node.extraMounts, isObject);
  if (!isListOf(config.nodes, isNode)) return '"nodes", and each "extraMounts", must be a list of mappings';
  if (!isListOf(config.kubeadmConfigPatches, (patch) => typeof patch === 'string')) {
    return '"kubeadmConfigPatches" must be a list of strings, each starting with "- |"';
  }
  return undefined;
}

export async function readConfig(path: string): Promise<KindConfig> {
  let config: Partial<KindConfig>;
  try {
    const value = parseConfig(await readText(path));
    const mistake = findMistake(value);
    if (mistake) throw new Error(mistake);
    config = value as Partial<KindConfig>;
  } catch (error) {
    const fix = `correct it; ${bundledConfig('default')} is an example`;
    throw new SetupError(`the kind config ${path} cannot be used: ${messageOf(error).trim()}`, fix, { cause: error });
  }
  const nodes = config.nodes?.length ? config.nodes : [{ role: 'control-plane' }];
  // kind takes these from the working directory, so the same words can mean different clusters.
  for (const mount of nodes.flatMap((node) => node.extraMounts ?? [])) {
    if (typeof mount.hostPath === 'string') mount.hostPath = resolve(mount.hostPath);
  }
  return { ...config, nodes };
}

const TUNING_FILES = ['tuning', 'tuning-one-control-plane', 'tuning-back-off'] as const;

export const coreDnsPatch = (): Promise<string> => readText(packagePath('kind-config/patches/coredns.yaml'));

/** All of the tuning, for telling whether a kept cluster was made with the same. */
export function tuningText(): Promise<string[]> {
  return Promise.all([...TUNING_FILES.map((name) => readText(bundledConfig(name))), coreDnsPatch()]);
}

/** The kubeadm patches that suit this cluster. */
export async function tuningPatches(config: KindConfig, version: string): Promise<string[]> {
  const minor = Number(version.split('.')[1]);
  const applies: Record<(typeof TUNING_FILES)[number], boolean> = {
    tuning: true,
    'tuning-one-control-plane': config.nodes.filter(({ role }) => role !== 'worker').length === 1,
    'tuning-back-off': minor >= 32 && minor <= 35,
  };
  const files = await Promise.all(
    TUNING_FILES.filter((name) => applies[name]).map((name) => readConfig(bundledConfig(name))),
  );
  return files.flatMap((file) => file.kubeadmConfigPatches ?? []);
}
