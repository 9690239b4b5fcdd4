import { defineKind, type Namespace, waitUntilCondition, waitUntilDeleted } from 'kubeproof';
import { test } from 'kubeproof/vitest';
import { describe, expect } from 'vitest';

const Greeting = defineKind({ apiVersion: 'example.test/v1', kind: 'Greeting' });

async function greet(ns: Namespace, to: string) {
  await ns.apply({ ...Greeting, metadata: { name: 'hello' }, spec: { to } });
  const [ready] = await waitUntilCondition(ns.get(Greeting, 'hello'), 'Ready');
  return ready;
}

describe('the greeter', () => {
  test('follows a change of the spec', async ({ ns }) => {
    await greet(ns, 'world');
    await greet(ns, 'moon');
    expect((await ns.get('ConfigMap', 'hello').get()).data).toEqual({ text: 'Hello, moon!' });
  });

  test('removes the ConfigMap before it lets the Greeting go', async ({ ns }) => {
    expect((await greet(ns, 'world')).metadata?.finalizers).toEqual(['example.test/remove-config']);
    await ns.get(Greeting, 'hello').delete();
    await waitUntilDeleted(ns.get(Greeting, 'hello'));
    expect(await ns.get('ConfigMap', 'hello').list()).toEqual([]);
  });

  // Its clean-up passes only because the operator is still there to release the finalizer.
  test('greets in any namespace', async ({ ns }) => {
    await greet(ns, 'stranger');
    expect((await ns.get('ConfigMap', 'hello').get()).data).toEqual({ text: 'Hello, stranger!' });
  });
});
