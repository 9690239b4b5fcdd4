import { existsSync } from 'node:fs';
import { parse } from 'yaml';
import { packagePath, readText } from '../os/index.js';
import { messageOf, SetupError } from '../text/index.js';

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

const isMap = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function expect(holds: boolean, problem: string): asserts holds {
  if (!holds) throw new Error(problem);
}

function oneOf<T extends string>(what: string, value: unknown, choices: readonly T[]): T {
  const choice = choices.find((one) => one === value);
  expect(choice !== undefined, `${what} is ${JSON.stringify(value)}, but must be one of ${choices.join(', ')}`);
  return choice;
}

function cellOf(entry: unknown, index: number): Cell {
  expect(isMap(entry), `cell ${index + 1} must be a map`);
  const {
    name,
    image,
    ipFamily = 'dual',
    topology = 'two-node',
    kubeProxyMode = 'iptables',
    featureGates = {},
    ...rest
  } = entry;
  expect(
    typeof name === 'string' && /^[a-z0-9][a-z0-9.-]{0,62}$/.test(name),
    `cell ${index + 1} needs a name of lower-case letters, digits, dots and dashes (quote one that looks like a number)`,
  );
  expect(Object.keys(rest).length === 0, `cell ${name} has the unknown key ${Object.keys(rest)[0]}`);
  const kubernetes = /^\w[\w./:-]*:v(\d+\.\d+\.\d+)(@sha256:[0-9a-f]{64})?$/.exec(String(image))?.[1];
  expect(
    kubernetes !== undefined,
    `cell ${name} needs an image whose tag is its version, such as kindest/node:v1.34.3`,
  );
  expect(
    isMap(featureGates) && Object.values(featureGates).every((value) => typeof value === 'boolean'),
    `featureGates of cell ${name} must map names to true or false`,
  );
  return {
    name,
    image: String(image),
    kubernetes,
    ipFamily: oneOf(`ipFamily of cell ${name}`, ipFamily, ['dual', 'ipv4', 'ipv6']),
    topology: oneOf(`topology of cell ${name}`, topology, Object.keys(workersOf) as Cell['topology'][]),
    kubeProxyMode: oneOf(`kubeProxyMode of cell ${name}`, kubeProxyMode, ['iptables', 'nftables', 'ipvs']),
    featureGates: featureGates as Cell['featureGates'],
  };
}

function matrixOf(content: unknown): Matrix {
  expect(isMap(content), 'it must be a map with version and cells');
  const { version, suites = [], shards = 1, cells: entries, ...rest } = content;
  expect(version === 1, `its version is ${JSON.stringify(version)}, and this kubeproof knows only version 1`);
  expect(Object.keys(rest).length === 0, `it has the unknown key ${Object.keys(rest)[0]}`);
  expect(Array.isArray(suites) && suites.every((suite) => typeof suite === 'string'), 'suites must be a list of names');
  expect(
    typeof shards === 'number' && Number.isInteger(shards) && shards >= 1 && shards <= 256,
    'shards must be a whole number from 1 to 256',
  );
  expect(Array.isArray(entries) && entries.length > 0, 'cells must be a list of at least one cell');
  const cells = entries.map(cellOf);
  const twin = cells.find(({ name }, index) => cells.findIndex((other) => other.name === name) < index);
  expect(!twin, `two cells are named ${twin?.name}`);
  return { suites, shards, cells };
}

/** The named file, else the project's own kind-config/matrix.yaml, else ours. */
export async function readMatrix(named?: string): Promise<Matrix> {
  const usual = 'kind-config/matrix.yaml';
  const path = named ?? (existsSync(usual) ? usual : packagePath(usual));
  try {
    return matrixOf(parse(await readText(path), { merge: true }));
  } catch (cause) {
    throw new SetupError(`cannot use the matrix ${path}: ${messageOf(cause)}`, `write it like ${packagePath(usual)}`, {
      cause,
    });
  }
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
