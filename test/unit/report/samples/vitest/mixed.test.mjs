import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';

describe('shop', () => {
  test('passes', () => console.log('the till is open'));
  test('fails', ({ task }) => {
    task.meta.kubeproof = { evidence: `${process.env.KUBEPROOF_ARTIFACTS}/shop/fails` };
    expect({ replicas: 1 }).toEqual({ replicas: 2 });
  });
  test('is skipped', ({ skip }) => skip('needs IPv6'));
  test('meets a known bug', ({ task }) => {
    task.meta.kubeproof = { knownBugs: [{ id: 'kubernetes/kubernetes#1', message: 'a stale address' }] };
  });
});

describe('warehouse', () => {
  beforeAll(() => Promise.reject(new Error('no cluster', { cause: new Error('no engine') })));
  test('never runs', () => {});
});

describe('van', () => {
  beforeEach(() => Promise.reject(new Error('no fuel')));
  test('never starts', () => {});
});

describe('office', () => {
  beforeEach(() => {});
  afterAll(() => Promise.reject(new Error('left a mess')));
  test('has a stray error', () => void Promise.reject(new Error('nobody caught this')));
  test('fails after its hook', () => expect.fail('closed'));
});
