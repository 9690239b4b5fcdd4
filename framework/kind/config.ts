import { existsSync, readdirSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import * as v from 'valibot';
import { type Document, isMap, isScalar, parseAllDocuments, visit } from 'yaml';
import { minorOf } from '../host/index.js';
import { packagePath, readText } from '../os/index.js';
import { findMistake, is, isRecord, listOf, messageOf, oneOf, type Schema, SetupError } from '../text/index.js';

export interface KindNode {
  role?: string;
  image?: string;
  kubeadmConfigPatches?: string[];
  kubeadmConfigPatchesJSON6902?: KindConfig['kubeadmConfigPatchesJSON6902'];
  extraMounts?: { hostPath?: string; readOnly?: boolean }[];
}

/** The fields that kubeproof looks at. kind checks the rest. */
export interface KindConfig {
  nodes: KindNode[];
  networking?: { ipFamily?: string; disableDefaultCNI?: boolean; apiServerAddress?: string; apiServerPort?: number };
  kubeadmConfigPatches?: string[];
  kubeadmConfigPatchesJSON6902?: { group?: string; version?: string; kind?: string }[];
}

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

const mappingOf = (entries: v.ObjectEntries): Schema =>
  v.pipe(v.custom<Record<string, unknown>>(isRecord, 'must be a YAML mapping'), v.looseObject(entries, 'is missing'));

const configSchema = mappingOf({
  kind: oneOf('Cluster'),
  apiVersion: oneOf('kind.x-k8s.io/v1alpha4'),
  nodes: v.nullish(
    listOf(
      mappingOf({
        image: v.nullish(is.text),
        extraMounts: v.nullish(listOf(mappingOf({ hostPath: v.nullish(is.text) }))),
      }),
    ),
  ),
  networking: v.nullish(mappingOf({ disableDefaultCNI: v.nullish(is.flag) })),
  kubeadmConfigPatches: v.nullish(listOf(v.string('must be a string, starting with "- |"'))),
});

export async function readConfig(path: string): Promise<KindConfig> {
  let config: Partial<KindConfig>;
  try {
    const value = parseConfig(await readText(path));
    const mistake = findMistake('', value, configSchema);
    if (mistake) throw new Error(mistake.problem.replace(/^ /, 'it '));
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
  const minor = minorOf(version);
  const applies: Record<(typeof TUNING_FILES)[number], boolean> = {
    tuning: true,
    'tuning-one-control-plane': config.nodes.filter(({ role }) => role !== 'worker').length === 1,
    'tuning-back-off': minor >= 32,
  };
  const files = await Promise.all(
    TUNING_FILES.filter((name) => applies[name]).map((name) => readConfig(bundledConfig(name))),
  );
  const patches = files.flatMap((file) => file.kubeadmConfigPatches ?? []);
  // From 1.36 kind may write kubeadm's v1beta4, and converts only a patch that names no version. The back-off's gate is
  // on by then. The files stay as they are, since their text is part of every kept cluster's name.
  return minor < 36 ? patches : patches.map((patch) => patch.replace(/^(apiVersion|featureGates):.*\n/gm, ''));
}

interface Patch {
  apiVersion?: string;
  kind?: string;
  /** Whether it spells a list of flags as v1beta3 does. */
  hasFlagMap?: boolean;
  /** Whether it is for the node that runs `kubeadm init`. Absent if it is for all. */
  isForFirstNode?: boolean;
}

function patchesIn(text: string): Patch[] {
  return parseAllDocuments(text).flatMap((document) => {
    if (!isMap(document.contents)) return [];
    let hasFlagMap = false;
    visit(document, {
      Pair(_, { key, value }) {
        if (isScalar(key) && /^(extra|kubeletExtra)Args$/.test(String(key.value)) && isMap(value)) hasFlagMap = true;
      },
    });
    return [{ apiVersion: document.get('apiVersion'), kind: document.get('kind'), hasFlagMap } as Patch];
  });
}

function whyIgnored({ apiVersion, kind, hasFlagMap, isForFirstNode }: Patch, target?: Patch): string | undefined {
  // A cluster without kube-proxy has no use for its tuning.
  if (!target) return kind === 'KubeProxyConfiguration' ? undefined : "kubeadm's config has no such part";
  if (apiVersion && apiVersion !== target.apiVersion)
    return `it is for ${apiVersion}, and kind wrote ${target.apiVersion}`;
  if (hasFlagMap && apiVersion?.endsWith('v1beta4'))
    return 'v1beta4 takes extra arguments as a list of names and values';
  // The other nodes take all else from the cluster that they join.
  if (isForFirstNode === (kind === 'JoinConfiguration'))
    return `kubeadm ${isForFirstNode ? 'does not read it on' : 'reads it only on'} the first control-plane node`;
  return undefined;
}

/** kind and kubeadm pass over a patch that does not fit the kubeadm config that kind has `written`, without a word. */
export function findIgnoredPatches(config: KindConfig, written: string): string[] {
  const targets = patchesIn(written);
  const patchesOf = (part: KindConfig | KindNode): Patch[] => [
    ...(part.kubeadmConfigPatches ?? []).flatMap(patchesIn),
    ...(part.kubeadmConfigPatchesJSON6902 ?? []).map(({ group, version, kind }) => ({
      kind,
      apiVersion: [group, version].filter(Boolean).join('/'),
    })),
  ];
  const first = config.nodes.find(({ role }) => role !== 'worker');
  const patches = [
    ...patchesOf(config),
    ...config.nodes.flatMap((node) => patchesOf(node).map((patch) => ({ ...patch, isForFirstNode: node === first }))),
  ];
  const reasons = patches.flatMap((patch) => {
    const why = whyIgnored(
      patch,
      targets.find(({ kind }) => kind === patch.kind),
    );
    return why ? `a patch of ${patch.kind ?? 'no kind'} was ignored: ${why}` : [];
  });
  return targets.length > 0 ? [...new Set(reasons)] : [];
}
