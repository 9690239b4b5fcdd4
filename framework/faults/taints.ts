import type { V1Node } from '@kubernetes/client-node';
import * as v from 'valibot';
import { isApiError } from '../api/index.js';
import { setTaint } from '../cleanup/index.js';
import { aCluster, type Cluster } from '../cluster/index.js';
import { nodePath, UNTIL_DEADLINE } from '../nodes/index.js';
import { PermanentError, retry } from '../retry/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';
import { checkArguments, fields, is, messageOf, oneOf } from '../text/index.js';
import { faultOptions, inject } from './fault.js';

/** A taint of a node, which its key and effect together identify. */
export interface Taint {
  /** Such as `example.com/maintenance`. */
  key: string;
  /** What a toleration with the operator `Equal` must match. */
  value?: string;
  /** What happens to pods that do not tolerate it. */
  effect: 'NoSchedule' | 'PreferNoSchedule' | 'NoExecute';
}

const aTaint = fields({
  key: is.name,
  value: v.optional(is.text),
  effect: oneOf('NoSchedule', 'PreferNoSchedule', 'NoExecute'),
});

/** Taints a node. The undo touches only this taint, and accepts that a controller may have removed it. */
export async function taintNode(
  cluster: Cluster,
  node: string,
  taint: Taint,
  options: WaitOptions = {},
): Promise<Resource> {
  checkArguments('taintNode', arguments, { cluster: aCluster, node: is.name, taint: aTaint, options: faultOptions });
  const { key, effect } = taint;
  const put = (): Promise<void> =>
    setTaint(cluster, node, taint, true).catch((error: unknown) => {
      throw isApiError(error, 409) ? error : new PermanentError(messageOf(error));
    });
  return inject(cluster, {
    ...options,
    title: `taint ${node} with ${key}:${effect}`,
    target: `taint ${node} ${key}:${effect}`,
    async plan() {
      const { spec } = await cluster.client.request<V1Node>({ path: nodePath(node) });
      const old = spec?.taints?.find((each) => each.key === key && each.effect === effect);
      return {
        undo: [{ type: 'restore-taint', node, key, effect, value: old?.value, wasThere: old !== undefined }],
        act: () => retry.untilSuccess(put, { title: `tainting ${node}`, ...UNTIL_DEADLINE }),
      };
    },
  });
}
