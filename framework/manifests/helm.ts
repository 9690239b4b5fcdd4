import { fileURLToPath } from 'node:url';
import type { ApiClient, Identity } from '../api/index.js';
import { runProgram } from '../os/index.js';
import type { WaitOptions } from '../scope/index.js';
import { SetupError } from '../text/index.js';
import { toJson } from './json.js';
import type { Manifest } from './manifest.js';
import { parseManifests } from './yaml.js';

export interface HelmOptions extends WaitOptions {
  /** They override `valuesFiles`. */
  values?: object;
  valuesFiles?: readonly string[];
  /** Of a chart from a repository. */
  version?: string;
}

/** Runs helm against one namespace of one cluster, and resolves with what it printed. */
export type Helm = (args: string[], options: { signal: AbortSignal; input?: string }) => Promise<string>;

interface HelmCaller {
  state: { admin: ApiClient; kubeconfigPath: string; tool(name: 'helm'): Promise<string> };
  identity?: Identity;
}

// helm lets these override the kubeconfig, which would aim it at another cluster or hide its releases from clean-up.
const HELM_OVERRIDES = ['KUBEAPISERVER', 'KUBETOKEN', 'KUBECAFILE', 'KUBEASUSER', 'KUBEASGROUPS', 'DRIVER'];

export function helmFor({ state, identity }: HelmCaller, namespace: string): Helm {
  const flags = [
    `--kube-context=${state.admin.login.context}`,
    `--namespace=${namespace}`,
    ...(identity ? [`--kube-as-user=${identity.user}`] : []),
    ...(identity?.groups ?? []).map((group) => `--kube-as-group=${group}`),
  ];
  const unset = Object.fromEntries(HELM_OVERRIDES.map((name) => [`HELM_${name}`, undefined]));
  const env = { ...unset, KUBECONFIG: state.kubeconfigPath };
  return async (args, options) =>
    (await runProgram(await state.tool('helm'), [...flags, ...args], { ...options, env })).stdout;
}

export function assertReleaseName(release: string): void {
  if (/^[a-z\d]([a-z\d.-]{0,51}[a-z\d])?$/.test(release)) return;
  throw new SetupError(`"${release}" is not a Helm release name`, 'use up to 53 lower-case letters, digits and dashes');
}

/** Runs a helm command that takes a release, a chart and values. */
export function runWithChart(
  helm: Helm,
  command: string[],
  release: string,
  chart: string | URL,
  { values = {}, valuesFiles = [], version, signal }: HelmOptions & { signal: AbortSignal },
): Promise<string> {
  // helm splits this flag's value at commas, by the rules of CSV.
  const flags = [...valuesFiles, '-'].map((file) => `--values="${file.replaceAll('"', '""')}"`);
  if (version) flags.push(`--version=${version}`);
  const location = chart instanceof URL ? fileURLToPath(chart) : chart;
  return helm([...command, ...flags, '--', release, location], { signal, input: toJson(values) });
}

/** The objects from the crds/ folders in the output of `helm template --include-crds`. helm never removes those. */
export function crdsIn(rendered: string, chart: string): Manifest[] {
  return rendered
    .split(/^(?=# Source: )/m)
    .filter((part) => /^# Source: (?!.*\/templates\/).*\/crds\//.test(part))
    .flatMap((part) => parseManifests(part, `the CRDs of ${chart}`));
}
