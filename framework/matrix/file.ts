import { existsSync } from 'node:fs';
import * as v from 'valibot';
import { parse } from 'yaml';
import { packagePath, readText } from '../os/index.js';
import {
  fields,
  findMistake,
  is,
  isRecord,
  listOf,
  mapOf,
  matching,
  messageOf,
  nonEmptyListOf,
  oneOf,
  SetupError,
  wholeNumber,
} from '../text/index.js';

const workersOf = { 'single-node': 0, 'two-node': 1, 'three-node': 2 };

export interface Cell {
  name: string;
  image: string;
  kubernetes: string;
  ipFamily: string;
  topology: keyof typeof workersOf;
  kubeProxyMode: string;
  featureGates: Record<string, boolean>;
}

export interface Matrix {
  suites: string[];
  shards: number;
  cells: Cell[];
}

const VERSIONED_IMAGE = /^\w[\w./:-]*:v(\d+\.\d+\.\d+)(@sha256:[0-9a-f]{64})?$/;

const cellSchema = fields({
  name: matching(
    /^[a-z0-9][a-z0-9.-]{0,62}$/,
    'a name of lower-case letters, digits, dots and dashes (quote one that looks like a number)',
  ),
  image: matching(VERSIONED_IMAGE, 'an image whose tag is its version, such as kindest/node:v1.34.3'),
  ipFamily: v.optional(oneOf('dual', 'ipv4', 'ipv6')),
  topology: v.optional(oneOf(...Object.keys(workersOf))),
  kubeProxyMode: v.optional(oneOf('iptables', 'nftables', 'ipvs')),
  featureGates: v.optional(mapOf(is.flag)),
});

const matrixSchema = fields({
  version: v.literal(1, 'must be 1, the only version that this kubeproof knows'),
  suites: v.optional(listOf(is.name)),
  shards: v.optional(wholeNumber(1, 256)),
  cells: nonEmptyListOf(cellSchema),
});

type MatrixFile = Partial<Omit<Matrix, 'cells'>> & { cells: (Partial<Cell> & Pick<Cell, 'name' | 'image'>)[] };

/** The named file, else the project's own kind-config/matrix.yaml, else ours. */
export async function readMatrix(named?: string): Promise<Matrix> {
  const usual = 'kind-config/matrix.yaml';
  const path = named ?? (existsSync(usual) ? usual : packagePath(usual));
  const refusal = (problem: string, fix = `write it like ${packagePath(usual)}`) =>
    new SetupError(`cannot use the matrix ${path}: ${problem}`, fix);
  let content: unknown;
  try {
    content = parse(await readText(path), { merge: true });
  } catch (error) {
    throw refusal(messageOf(error));
  }
  const mistake = findMistake(isRecord(content) ? '' : 'it', content, matrixSchema);
  if (mistake) throw refusal(mistake.problem, mistake.fix);

  const { suites = [], shards = 1, cells } = content as MatrixFile;
  const twin = cells.find(({ name }, index) => cells.findIndex((other) => other.name === name) < index);
  if (twin) throw refusal(`two cells are named ${twin.name}`, 'rename one');
  const defaults = { ipFamily: 'dual', topology: 'two-node', kubeProxyMode: 'iptables', featureGates: {} } as const;
  const versionOf = (image: string) => VERSIONED_IMAGE.exec(image)?.[1] ?? '';
  return { suites, shards, cells: cells.map((cell) => ({ ...defaults, ...cell, kubernetes: versionOf(cell.image) })) };
}

/** A pattern is a name in which `*` stands for anything. No pattern selects every cell. */
export function selectCells(cells: Cell[], patterns: string[]): Cell[] {
  const selected = patterns.flatMap((pattern) => {
    const literals = pattern.split('*').map((part) => part.replace(/\W/g, '\\$&'));
    const matches = cells.filter(({ name }) => new RegExp(`^${literals.join('.*')}$`).test(name));
    if (matches.length > 0) return matches;
    throw new SetupError(`no cell matches "${pattern}"`, `choose among ${cells.map(({ name }) => name).join(', ')}`);
  });
  return cells.filter((cell) => patterns.length === 0 || selected.includes(cell));
}

export function describeCell({ kubernetes, ipFamily, topology, kubeProxyMode, featureGates }: Cell): string {
  const gates = Object.entries(featureGates).map(([gate, on]) => `${gate}=${on}`);
  return [kubernetes, ipFamily, topology, kubeProxyMode, ...gates].join(', ');
}

export function kindConfigOf({ ipFamily, topology, kubeProxyMode, featureGates }: Cell): object {
  return {
    kind: 'Cluster',
    apiVersion: 'kind.x-k8s.io/v1alpha4',
    // Docker Desktop cannot publish a port on ::1.
    networking: { ipFamily, kubeProxyMode, ...(ipFamily === 'ipv6' && { apiServerAddress: '127.0.0.1' }) },
    ...(Object.keys(featureGates).length > 0 && { featureGates }),
    nodes: [{ role: 'control-plane' }, ...Array.from({ length: workersOf[topology] }, () => ({ role: 'worker' }))],
  };
}
