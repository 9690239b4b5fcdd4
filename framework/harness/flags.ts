import { SetupError } from '../text/index.js';

const isSet = (name: string): boolean => !/^(0|false|no|off|)$/i.test(process.env[name]?.trim() ?? '');

export const keepsFailures = (): boolean => isSet('KUBEPROOF_KEEP');

/** Whether the run includes the slow tests: `--slow`, or `KUBEPROOF_SLOW=1`. */
export const isSlowRun = (): boolean => isSet('KUBEPROOF_SLOW');

export const SLOW_REASON = 'slow; run it with --slow or KUBEPROOF_SLOW=1';

/** The most scenarios that may run at once, whatever a suite asks for. */
export function concurrencyCap(): number {
  const text = process.env.KUBEPROOF_CONCURRENCY?.trim();
  if (!text) return Infinity;
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new SetupError(`KUBEPROOF_CONCURRENCY is "${text}"`, 'give a whole number of at least 1');
}
