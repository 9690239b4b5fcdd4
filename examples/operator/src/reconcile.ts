import { setTimeout as sleep } from 'node:timers/promises';
import { K8s, kind, Log } from 'pepr';
import { FINALIZER, Order } from './order.js';

/** The invoice stands for something outside the cluster, which no owner reference would remove. */
const invoiceOf = ({ metadata, spec }: Order) => ({
  metadata: { name: `${metadata!.name}-invoice`, namespace: metadata!.namespace, labels: { order: metadata!.name! } },
  data: { line: `${spec!.quantity} × ${spec!.item}` },
});

async function bill(order: Order) {
  const { name, namespace, generation } = order.metadata!;
  // Its name follows from the order's, so doing this twice makes no second invoice.
  await K8s(kind.ConfigMap).Apply(invoiceOf(order));
  const conditions = [{ type: 'Ready', status: 'True', observedGeneration: generation }];
  await K8s(Order).PatchStatus({ metadata: { name, namespace }, status: { conditions } });
}

async function cancel(order: Order) {
  const { name, namespace, finalizers = [] } = order.metadata!;
  if (!finalizers.includes(FINALIZER)) return;
  const path = `/metadata/finalizers/${finalizers.indexOf(FINALIZER)}`;
  await K8s(kind.ConfigMap).Delete(invoiceOf(order));
  // This comes last, since an order that has gone is never reconciled again.
  await K8s(Order, { name, namespace }).Patch([
    { op: 'test', path, value: FINALIZER },
    { op: 'remove', path },
  ]);
}

/** Pepr calls this for one event of an order at a time, and does not call it again if it fails. */
export async function reconcile({ metadata }: Order) {
  for (let delay = 50; ; delay = Math.min(2 * delay, 10_000)) {
    try {
      // The event may be old by now.
      const { items } = await K8s(Order)
        .InNamespace(metadata!.namespace!)
        .WithField('metadata.name', metadata!.name!)
        .Get();
      const [order] = items;
      if (!order) return;
      if (order.metadata!.deletionTimestamp) await cancel(order);
      else if (order.status?.conditions[0].observedGeneration !== order.metadata!.generation) await bill(order);
      return;
    } catch (error) {
      Log.warn(error, `Will try ${metadata!.namespace}/${metadata!.name} again in ${delay} ms`);
      await sleep(delay);
    }
  }
}
