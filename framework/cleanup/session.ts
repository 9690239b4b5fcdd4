import type { ApiClient, Identity } from '../api/index.js';
import type { NodeProvider, Tool } from '../nodes/index.js';
import type { Scope } from '../scope/index.js';
import type { Holdings } from './holdings.js';

export type IpFamily = 'IPv4' | 'IPv6';

/** One object of the API. */
export interface Ref {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** What all handles on one opened cluster share. */
export interface Session {
  name: string;
  version: string;
  ipFamilies: IpFamily[];
  nodeNames: string[];
  kubeconfigPath: string;
  stateDir: string;
  /** The kubeconfig's own identity, which does all clean-up. */
  admin: ApiClient;
  provider?: NodeProvider;
  tool(name: Tool): Promise<string>;
  /** Who is to delete each object that this run made, by `keyOf`. */
  made: Map<string, { scope: Scope; holdings: Holdings }>;
  /** Namespaces whose deletion was asked for and not yet seen to end. */
  deleting: Set<string>;
  /** Done once, before the first change. */
  prepared?: Promise<void>;
}

/** Who acts through a handle, and where what they make is held. */
export interface Access {
  session: Session;
  client: ApiClient;
  identity?: Identity;
  holdings: Holdings;
}

export const namespaceRef = (name: string): Ref => ({ apiVersion: 'v1', kind: 'Namespace', name });

export function keyOf({ apiVersion, kind, namespace = '', name }: Ref): string {
  return [apiVersion.replace(/\/?[^/]*$/, ''), kind, namespace, name].join('/');
}

export function describeRef({ kind, namespace, name }: Ref): string {
  return `${kind} ${name}${namespace ? ` in ${namespace}` : ''}`;
}

/** Whether the run made this object, and the clean-up that will delete it has begun. */
export function isDoomed({ made }: Session, ref: Ref): boolean {
  const maker = made.get(keyOf(ref));
  return maker !== undefined && !maker.scope.kept && (maker.scope.signal.aborted || maker.holdings.closing);
}

export function isInDoomedNamespace(session: Session, { namespace }: Pick<Ref, 'namespace'>): boolean {
  return namespace !== undefined && (session.deleting.has(namespace) || isDoomed(session, namespaceRef(namespace)));
}
