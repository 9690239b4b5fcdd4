import { subscribe } from 'node:diagnostics_channel';
import type { Server } from 'node:http';
import { Capability, Log, PeprModule, RegisterKind } from 'pepr';
import { CLASS, FINALIZER, Order } from './order.js';
import { reconcile } from './reconcile.js';

RegisterKind(Order, { group: 'example.test', version: 'v1', kind: 'Order' });

const description = 'Keeps one invoice for each order';
const orders = new Capability({ name: 'orders', description });
const { When, Store } = orders;

When(Order)
  .IsCreated()
  .Mutate((order) => {
    if (!order.HasLabel(CLASS)) order.SetLabel(CLASS, 'standard');
    order.Merge({ metadata: { finalizers: [...(order.Raw.metadata?.finalizers ?? []), FINALIZER] } });
  });

When(Order)
  .IsCreatedOrUpdated()
  .Validate((order) => (order.Raw.spec!.quantity > 0 ? order.Approve() : order.Deny('order at least one item')));

When(Order)
  .IsCreatedOrUpdated()
  .WithLabel(CLASS, process.env.ORDER_CLASS ?? 'standard')
  .Reconcile(reconcile);

// Pepr opens its port at once, but serves its webhooks only when it has read its store.
Store.onReady(() => Log.info('Taking orders'));

// The API server keeps an idle connection for 90 s, and a call fails if Node closes that just as it is used again.
subscribe(
  'http.server.request.start',
  (message) => ((message as { server: Server }).server.keepAliveTimeout = 120_000),
);

const pepr = { uuid: 'orders', onError: 'reject', alwaysIgnore: {} };
new PeprModule({ description, pepr }, [orders], { deferStart: true }).start(Number(process.env.PORT));
