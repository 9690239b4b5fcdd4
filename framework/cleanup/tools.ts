import type { Helm } from '../manifests/index.js';
import { runProgram } from '../os/index.js';
import type { ExecTarget } from '../pods/index.js';
import type { Access, Session } from './session.js';

type Caller = Pick<Access, 'session' | 'identity'>;

const contextOf = ({ admin }: Session) => admin.login.context;

// helm lets these override the kubeconfig, which would aim it at another cluster or hide its releases from clean-up.
const HELM_OVERRIDES = ['KUBEAPISERVER', 'KUBETOKEN', 'KUBECAFILE', 'KUBEASUSER', 'KUBEASGROUPS', 'DRIVER'];

export function helmFor({ session, identity }: Caller, namespace: string): Helm {
  const flags = [
    `--kube-context=${contextOf(session)}`,
    `--namespace=${namespace}`,
    ...(identity ? [`--kube-as-user=${identity.user}`] : []),
    ...(identity?.groups ?? []).map((group) => `--kube-as-group=${group}`),
  ];
  const unset = Object.fromEntries(HELM_OVERRIDES.map((name) => [`HELM_${name}`, undefined]));
  const env = { ...unset, KUBECONFIG: session.kubeconfigPath };
  return async (args, options) =>
    (await runProgram(await session.tool('helm'), [...flags, ...args], { ...options, env })).stdout;
}

/** For the servers whose WebSockets cannot end stdin. */
export function kubectlForStdin({ session, identity }: Caller): ExecTarget['kubectl'] {
  if (Number(session.version.split('.')[1]) >= 30) return undefined;
  const flags = [
    `--context=${contextOf(session)}`,
    ...(identity ? [`--as=${identity.user}`] : []),
    ...(identity?.groups ?? []).map((group) => `--as-group=${group}`),
  ];
  const env = { KUBECONFIG: session.kubeconfigPath };
  return async (args, input, signal) =>
    runProgram(await session.tool('kubectl'), [...flags, ...args], { input, signal, env, check: false });
}
