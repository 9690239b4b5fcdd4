import { createServingCertificate, type TestContext, waitUntilDeleted, waitUntilReady } from 'kubeproof';
import { exploreRaces } from 'kubeproof/races';
import { test } from 'kubeproof/vitest';
import { assert } from 'vitest';
import { onHost, ORDER, order } from './support.js';

async function placeAndCancel({ ns }: TestContext) {
  const invoices = ns.all('ConfigMap', 'order=o');
  await waitUntilReady(await ns.create(order(1, 'races')));
  const { length } = await invoices.list();
  assert(length === 1, `expected 1 invoice, found ${length}`);

  await ns.get(ORDER, 'o').delete();
  await waitUntilDeleted(ns.get(ORDER, 'o'));
  await waitUntilDeleted(invoices, { timeout: 3_000 });
}

test('an order has one invoice and leaves none, whatever befalls the reconciler', async ({ t }) => {
  // The search kills this copy, which only reconciles, and only its own class. That of setup answers the webhooks.
  const env = { PEPR_WATCH_MODE: 'true', ORDER_CLASS: 'races', PORT: '0' };
  const reconciler = onHost(await createServingCertificate(t.ns, 'reconciler'), env);

  await exploreRaces(t, reconciler, placeAndCancel, { ignore: ({ resource }) => resource === 'peprstores' });
});
