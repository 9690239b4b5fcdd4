import { waitUntilDeleted, waitUntilReady } from 'kubeproof';
import { test } from 'kubeproof/vitest';
import { describe, expect } from 'vitest';
import { ORDER, order } from './support.js';

describe('an order', () => {
  test('gets a class and a finalizer', async ({ ns }) => {
    const [{ metadata }] = await ns.create(order(1));
    expect(metadata?.labels).toMatchObject({ 'example.test/class': 'standard' });
    expect(metadata?.finalizers).toEqual(['example.test/invoice']);
  });

  test('is denied if it is for nothing', async ({ ns }) => {
    await expect(ns.create(order(0))).rejects.toThrow('denied the request: order at least one item');
  });

  test('has one invoice, which follows its changes', async ({ ns }) => {
    await waitUntilReady(await ns.apply(order(1)));
    await waitUntilReady(await ns.apply(order(2)));
    expect(await ns.all('ConfigMap', 'order=o').list()).toMatchObject([{ data: { line: '2 × tea' } }]);
  });

  test('takes its invoice with it', async ({ ns }) => {
    await waitUntilReady(await ns.create(order(1)));
    await ns.get(ORDER, 'o').delete();
    await waitUntilDeleted(ns.get(ORDER, 'o'));
    await waitUntilDeleted(ns.all('ConfigMap', 'order=o'));
  });
});
