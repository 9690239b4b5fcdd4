import { expect, jest } from '@jest/globals';
import { withTest } from 'kubeproof';

// withTest times the test itself. Jest must also allow for the cluster's start, its lock and the clean-up.
jest.setTimeout(3_600_000);

export const inCluster = (fn, options) => () => withTest({ title: expect.getState().currentTestName, ...options }, fn);
