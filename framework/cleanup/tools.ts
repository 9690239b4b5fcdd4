import type { Helm } from '../manifests/index.js';
import { runProgram } from '../os/index.js';
import type { ExecTarget } from '../pods/index.js';
import type { Access, ClusterState } from './cluster-state.js';

type Caller = Pick<Access, 'state' | 'identity'>;

const contextOf = ({ admin }: ClusterState) => admin.login.context;

// helm lets these override the kubeconfig, which would aim it at another cluster or hide its releases from clean-up.
const HELM_OVERRIDES = ['KUBEAPISERVER', 'KUBETOKEN', 'KUBECAFILE', 'KUBEASUSER', 'KUBEASGROUPS', 'DRIVER'];

export function helmFor({ state, identity }: Caller, namespace: string): Helm {
  const flags = [
    `--kube-context=${contextOf(state)}`,
    `--namespace=${namespace}`,
    ...(identity ? [`--kube-as-user=${identity.user}`] : []),
    ...(identity?.groups ?? []).map((group) => `--kube-as-group=${group}`),
  ];
  const unset = Object.fromEntries(HELM_OVERRIDES.map((name) => [`HELM_${name}`, undefined]));
  const env = { ...unset, KUBECONFIG: state.kubeconfigPath };
  return async (args, options) =>
    (await runProgram(await state.tool('helm'), [...flags, ...args], { ...options, env })).stdout;
}

/** For the servers whose WebSockets cannot end stdin. */
export function kubectlForStdin({ state, identity }: Caller): ExecTarget['kubectl'] {
  if (Number(state.version.split('.')[1]) >= 30) return undefined;
  const flags = [
    `--context=${contextOf(state)}`,
    ...(identity ? [`--as=${identity.user}`] : []),
    ...(identity?.groups ?? []).map((group) => `--as-group=${group}`),
  ];
  const env = { KUBECONFIG: state.kubeconfigPath };
  return async (args, input, signal) =>
    runProgram(await state.tool('kubectl'), [...flags, ...args], { input, signal, env, check: false });
}
