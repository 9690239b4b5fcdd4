import { relative, sep } from 'node:path';
import type { Runnable } from 'mocha';
import { type Status, type TestResult, toReportedError } from '../report/index.js';
import { redactDeeply } from '../text/index.js';

type Facts = Partial<
  Pick<TestResult, 'skipReason' | 'knownBugs' | 'staleKnownBugs' | 'findings' | 'evidence' | 'durationMs'>
>;

/** As much of a test or hook as reaches the main process under --parallel. */
export type Reported = Pick<Runnable, 'title' | 'titlePath' | 'fullTitle' | 'duration' | 'file'> & {
  type?: string;
  currentRetry?: () => number;
  kubeproof?: Facts;
  __mocha_id__?: string;
};

export interface Verdict {
  event: 'pass' | 'fail' | 'pending';
  error?: unknown;
}

function statusOf(test: Reported, { event }: Verdict, errorName?: string): Status {
  if (event === 'pending') return 'skipped';
  if (event === 'pass') return test.kubeproof?.knownBugs?.length ? 'known-bug' : 'passed';
  const inBeforeHook = test.type === 'hook' && test.title.startsWith('"before ');
  return inBeforeHook || errorName === 'SetupError' ? 'setup-error' : 'failed';
}

export function resultOf(test: Reported, verdict: Verdict, round: number, folder: string): TestResult {
  const { evidence, durationMs, skipReason, knownBugs, staleKnownBugs, findings } = test.kubeproof ?? {};
  const error = verdict.event === 'fail' ? toReportedError(verdict.error) : undefined;
  return {
    title: test.titlePath(),
    fullTitle: test.fullTitle(),
    ...redactDeeply({ skipReason, knownBugs, findings }),
    status: statusOf(test, verdict, error?.name),
    round,
    durationMs: Math.round(durationMs ?? test.duration ?? 0),
    file: test.file ? relative(process.cwd(), test.file) : undefined,
    error,
    retries: test.currentRetry?.() || undefined,
    staleKnownBugs,
    evidence: evidence && relative(folder, evidence).replaceAll(sep, '/'),
  };
}
