import type {
  AuthenticationV1TokenRequest,
  V1ClusterRole,
  V1PolicyRule,
  V1SubjectAccessReview,
} from '@kubernetes/client-node';
import * as v from 'valibot';
import type { ApiClient } from '../api/index.js';
import { retry } from '../retry/index.js';
import { currentScope } from '../scope/index.js';
import { checkArguments, fields, is, isRecord, listOf, optionalKeys, SetupError } from '../text/index.js';
import { stateOf } from './cluster.js';
import type { Namespace } from './namespace.js';
import { aNamespace } from './parameters.js';
import { pullingWith } from './pull-secret.js';

const RBAC = 'rbac.authorization.k8s.io/v1';

/** What an account may do in its namespace. */
export type Grant = { clusterRole: string } | { rules: V1PolicyRule[] };

const texts = listOf(is.text);

const targets = { apiGroups: texts, resources: texts, resourceNames: texts, nonResourceURLs: texts };
const aRule = fields({ verbs: listOf(is.name), ...optionalKeys(targets) });
const aGrant = v.lazy((grant) =>
  fields(isRecord(grant) && 'rules' in grant ? { rules: listOf(aRule) } : { clusterRole: is.name }),
);

/** An account that `createServiceAccount` made. */
export interface ServiceAccount {
  /** Its name in requests and audit logs. */
  user: string;
  /** Its namespace, through impersonation. */
  ns: Namespace;
  /** A client that holds the account's own token, and so has nothing else to fall back on. */
  signIn(): Promise<ApiClient>;
}

/** Resolves once the grant is in force, so that a 403 afterwards is never the authorizer's lag. */
export async function createServiceAccount(ns: Namespace, name: string, grant: Grant): Promise<ServiceAccount> {
  checkArguments('createServiceAccount', arguments, { ns: aNamespace, name: is.name, grant: aGrant });
  const { cluster } = ns;
  const user = `system:serviceaccount:${ns.name}:${name}`;
  const isOwnRole = 'rules' in grant;
  const { rules = [] } = isOwnRole
    ? grant
    : await cluster.fetch<V1ClusterRole>({ apiVersion: RBAC, kind: 'ClusterRole', name: grant.clusterRole }).get();
  const sample = rules?.find(({ resources }) => resources?.length);
  if (!sample)
    throw new SetupError(`the grant for ${name} allows nothing in a namespace`, 'give a rule with resources');

  const metadata = { name };
  const roleRef = isOwnRole ? { kind: 'Role', name } : { kind: 'ClusterRole', name: grant.clusterRole };
  const subjects = [{ kind: 'ServiceAccount', name, namespace: ns.name }];
  await ns.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata, ...pullingWith(stateOf(cluster)) },
    ...(isOwnRole ? [{ apiVersion: RBAC, kind: 'Role', metadata, rules }] : []),
    { apiVersion: RBAC, kind: 'RoleBinding', metadata, roleRef, subjects },
  ]);
  await retry.until(() => isAllowed(ns, user, sample), { title: `granting ${roleRef.name} to ${name}` });

  const acting = cluster.as({ user }).namespace(ns.name);
  return { user, ns: acting, signIn: () => signIn(ns, name) };
}

async function isAllowed(ns: Namespace, user: string, rule: V1PolicyRule): Promise<boolean> {
  const [resource, subresource] = rule.resources?.[0]?.split('/') ?? [];
  const [group, verb, name] = [rule.apiGroups?.[0], rule.verbs[0], rule.resourceNames?.[0]];
  const { status } = await ns.cluster.client.request<V1SubjectAccessReview>({
    method: 'POST',
    path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
    body: { spec: { user, resourceAttributes: { namespace: ns.name, group, resource, subresource, verb, name } } },
  });
  return status?.allowed === true;
}

async function signIn(ns: Namespace, name: string): Promise<ApiClient> {
  const { client } = ns.cluster;
  const { status } = await client.request<AuthenticationV1TokenRequest>({
    method: 'POST',
    path: `/api/v1/namespaces/${ns.name}/serviceaccounts/${name}/token`,
    body: { spec: {} },
  });
  const own = client.withToken(status?.token ?? '');
  currentScope().defer(`sign ${name} out`, () => own.close());
  return own;
}
