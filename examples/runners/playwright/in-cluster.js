import { test as base } from '@playwright/test';
import { withTest } from 'kubeproof';

async function inCluster({}, use, info) {
  const ended = new AbortController();
  const onSkip = (reason) => info.skip(true, reason);
  let running;
  await use((fn, options) => {
    // withTest times the test itself.
    info.setTimeout(0);
    running = withTest({ title: info.titlePath, signal: ended.signal, onSkip, ...options }, fn);
    return running;
  });
  // When Playwright interrupts a test, it waits for the fixtures and not for the test's function.
  ended.abort();
  await Promise.allSettled([running]);
}

export const test = base.extend({ inCluster: [inCluster, { timeout: 0 }] });
