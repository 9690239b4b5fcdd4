import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { KubernetesObject } from '@kubernetes/client-node';
import { isKind } from '../objects/index.js';
import { decodeWithoutLoss, isRecordingInputs, noteFiles, readFolderUnnoted, runProgram } from '../os/index.js';
import { isRecord, messageOf, satisfying, SetupError } from '../text/index.js';
import { KUSTOMIZATIONS, noteKustomization } from './kustomization.js';
import { type AnyObject, type Manifest, toManifests } from './manifest.js';
import { parseManifests, type ParseOptions, refuseOversized } from './yaml.js';

/** YAML or JSON text, an object, or several of either. */
export type ManifestInput = string | KubernetesObject | AnyObject | readonly (string | KubernetesObject | AnyObject)[];

export const aPath = satisfying(
  (value) => (value instanceof URL ? value.protocol === 'file:' : typeof value === 'string' && value !== ''),
  'a path or a file: URL',
);

const NETWORK_POLICY = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' };
const LIMIT_RANGE = { apiVersion: 'v1', kind: 'LimitRange' };

export async function manifestsFrom(input: ManifestInput, options: ParseOptions = {}): Promise<Manifest[]> {
  const manifests = [];
  for (const [index, item] of [input].flat().entries()) {
    const position = Array.isArray(input) ? ` ${index + 1}` : '';
    if (typeof item === 'string') manifests.push(await parseManifests(item, `inline YAML${position}`, options));
    else manifests.push(toManifests(item, `inline object${position}`).map(withWireNames));
  }
  return atLeastOne(manifests.flat(), 'the input');
}

// client-node's types put an underscore before the two field names that are keywords in its generator.
function withWireNames({ object, origin }: Manifest): Manifest {
  const rename = (list: string, field: string) => {
    const { spec } = object;
    if (!isRecord(spec) || !Array.isArray(spec[list])) return object;
    const items = spec[list].map((item: unknown) => {
      if (!isRecord(item)) return item;
      const { [`_${field}`]: value, ...rest } = item;
      return value === undefined ? item : { ...rest, [field]: value };
    });
    return { ...object, spec: { ...spec, [list]: items } };
  };
  if (isKind(object, NETWORK_POLICY)) return { object: rename('ingress', 'from'), origin };
  return { object: isKind(object, LIMIT_RANGE) ? rename('limits', 'default') : object, origin };
}

export interface ReadOptions extends ParseOptions {
  recursive?: boolean;
  kubectl: () => Promise<string>;
}

/** Reads a file, a folder of manifests or a kustomize folder. */
export async function readManifests(location: string | URL, options: ReadOptions): Promise<Manifest[]> {
  const path = location instanceof URL ? fileURLToPath(location) : location;
  const manifests = await readPath(path, options);
  const folderRules = 'only .yaml, .yml and .json files are read, and subfolders only with { recursive: true }';
  return atLeastOne(manifests, path, (await stat(path)).isDirectory() ? folderRules : undefined);
}

async function readPath(path: string, options: ReadOptions): Promise<Manifest[]> {
  const stats = await stat(path).catch((cause: unknown) => {
    const problem = existsSync(path) ? messageOf(cause) : 'there is no such file or folder';
    throw new SetupError(`cannot read ${path}: ${problem}`, `relative paths start at ${process.cwd()}`, { cause });
  });
  if (stats.isDirectory()) return readFolder(path, options);
  if (KUSTOMIZATIONS.includes(basename(path))) return kustomize(dirname(path), options);
  refuseOversized(path, stats.size);
  noteFiles(path);
  return parseManifests(decodeWithoutLoss(await readFile(path), path), path, options);
}

async function readFolder(folder: string, options: ReadOptions): Promise<Manifest[]> {
  const entries = readFolderUnnoted(folder, { withFileTypes: true });
  if (entries.some(({ name }) => KUSTOMIZATIONS.includes(name))) return kustomize(folder, options);
  if (entries.some(({ name }) => name === 'Chart.yaml')) {
    throw new SetupError(`${folder} is a Helm chart`, 'install it with ns.helm(release, chart)');
  }
  // Editors and macOS leave hidden files with the extension of the real one.
  const isWanted = (name: string, isFolder: boolean): boolean =>
    !/^\.[_#]/.test(name) && (isFolder ? !!options.recursive : /\.(ya?ml|json)$/.test(name));
  noteFiles(folder, (name, isFolder) => !name.includes('/') && isWanted(name, isFolder));
  const manifests = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (isWanted(entry.name, entry.isDirectory())) manifests.push(await readPath(join(folder, entry.name), options));
  }
  return manifests.flat();
}

async function kustomize(folder: string, { kubectl, signal }: ReadOptions): Promise<Manifest[]> {
  if (isRecordingInputs()) await noteKustomization(resolve(folder));
  const result = await runProgram(await kubectl(), ['kustomize', resolve(folder)], { signal, check: false });
  if (result.exitCode !== 0) throw new SetupError(`kustomize cannot build ${folder}: ${result.stderr.trim()}`);
  return parseManifests(result.stdout, `${folder} (kustomize output)`, { kubectl, signal });
}

function atLeastOne(manifests: Manifest[], source: string, fix?: string): Manifest[] {
  if (manifests.length > 0) return manifests;
  throw new SetupError(`${source} holds no Kubernetes objects`, fix);
}
