// The schemas of what the handles, and the functions that take one, are called with.
import * as v from 'valibot';
import {
  asSetupError,
  fields,
  is,
  isRecord,
  listOf,
  mapOf,
  matching,
  optionalKeys,
  satisfying,
  waitOptions,
} from '../text/index.js';
import { queryWith } from '../watch/index.js';

// By shape, so that the handles may import this file.
const having = (method: string) => (value: unknown) => isRecord(value) && typeof value[method] === 'function';

export const aCluster = satisfying(having('createNamespace'), 'a Cluster, such as t.cluster');
export const aNamespace = satisfying(having('portForward'), 'a Namespace, such as t.ns');
export const aContainer = satisfying(having('withNetworkMode'), 'a GenericContainer that has not been started');

export const aNamespaceName = matching(
  /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/,
  "the name of a namespace, such as 'kube-system'",
);

export const aServiceName = matching(/^[a-z]([a-z\d-]{0,61}[a-z\d])?$/, "the name of a Service, such as 'webhook'");

// An undefined namespace would widen a query to all of them. Beside a name, it is that of a cluster-wide object.
export const aClusterQuery = v.lazy((query) =>
  queryWith({ namespace: isRecord(query) && 'name' in query ? v.optional(is.name) : v.exactOptional(is.name) }),
);

export const aPod = satisfying(
  (value) => isRecord(value) && isRecord(value.metadata),
  'a pod, as a wait or a Fetch resolves with it',
);

// With no name the server would treat a request as the administrator's own.
export const anActor = asSetupError(
  v.lazy((actor) =>
    isRecord(actor) && ('serviceAccount' in actor || 'namespace' in actor)
      ? fields({ serviceAccount: is.name, namespace: is.name })
      : fields({ user: is.name, groups: v.optional(listOf(is.name)) }),
  ),
);

export const createOptions = { ...waitOptions, dryRun: is.flag, images: mapOf(is.name) };
export const applyOptions = { ...createOptions, force: is.flag };
export const applyFileOptions = { ...applyOptions, recursive: is.flag };

/** A `namespace` that is undefined by mistake must not mean `default`. */
export const withDefaultNamespace = (entries: v.ObjectEntries): v.GenericSchema =>
  v.optional(fields({ ...optionalKeys(entries), namespace: v.exactOptional(aNamespaceName) }));
