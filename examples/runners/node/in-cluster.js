import { withTest } from 'kubeproof';

export const inCluster = (fn, options) => (context) => {
  const onSkip = (reason) => context.skip(reason);
  return withTest({ title: context.fullName.split(' > '), signal: context.signal, onSkip, ...options }, fn);
};
