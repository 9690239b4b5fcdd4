import type { KubernetesObject } from '@kubernetes/client-node';
import { copyOf, isApiError } from '../api/index.js';
import { DEFAULT_TIMEOUT } from '../history/index.js';
import { byName } from '../objects/index.js';
import {
  abortable,
  captureCallSite,
  type Deadline,
  describeLimit,
  startDeadline,
  step,
  type WaitOptions,
} from '../scope/index.js';
import { formatDuration, indent, messageOf, progress, redact } from '../text/index.js';
import { Fetch } from '../watch/index.js';
import { diagnose } from './diagnosis.js';
import type { FailFastOptions, Rule } from './rules/verdict.js';
import { Vigil } from './vigil.js';

export interface ReadinessOptions extends WaitOptions {
  /** `false` waits out the timeout even when the cluster shows that it is hopeless. */
  failFast?: boolean | FailFastOptions;
}

export class WaitError extends Error {
  override readonly name = 'WaitError';
}

const CRASH_LOOP = { restarts: 3, after: 30_000 };
// An early failure is due within 2 s. After a timeout, a slow server may take longer to say why.
const TIME_TO_DIAGNOSE = { early: 1_500, timeout: 5_000 };
// A crash loop can become hopeless with no event, just by lasting.
const TICK = 500;
const TICKS_PER_REMINDER = 30;

function crashLoopRule(failFast: ReadinessOptions['failFast'], deadline: Deadline): () => number {
  const given = typeof failFast === 'object' ? failFast : {};
  const { restarts = CRASH_LOOP.restarts, after = given.restarts === undefined ? CRASH_LOOP.after : 0 } = given;
  return () => (deadline.elapsed() >= after ? restarts : Infinity);
}

type Standing = Pick<Vigil<KubernetesObject>, 'verdict' | 'objects' | 'trouble'>;

function whereItStands({ verdict, trouble }: Standing): string {
  if (trouble) return messageOf(trouble);
  return verdict?.met === false ? `found ${verdict.found.split('\n')[0]}` : 'no answer from the API server yet';
}

async function explain(
  fetch: Fetch,
  goal: string,
  vigil: Standing,
  deadline: Deadline,
  refusal: unknown,
): Promise<WaitError> {
  const limit = describeLimit(deadline);
  const headline = deadline.expired
    ? `${fetch.toString()} did not ${goal} in ${limit}`
    : `${fetch.toString()} cannot ${goal} (gave up after ${formatDuration(deadline.elapsed())} of ${limit})`;
  const { verdict, objects } = vigil;
  const trouble = refusal ?? vigil.trouble ?? (verdict ? undefined : 'the API server has not answered');
  const paragraphs = trouble
    ? [isApiError(trouble) ? `${trouble.code} ${trouble.reason}: ${trouble.message}` : messageOf(trouble)]
    : [];
  if (verdict?.met === false) {
    const budget = Math.min(TIME_TO_DIAGNOSE[deadline.expired ? 'timeout' : 'early'], deadline.spare / 2);
    const signal = AbortSignal.timeout(Math.floor(budget));
    paragraphs.push(`expected  ${verdict.expected}\nfound     ${indent(verdict.found, 10).trimStart()}`);
    paragraphs.push(...(await diagnose(fetch, verdict.obstacles, objects?.length === 0, signal)));
  }
  return new WaitError(
    redact(`${headline}\n\n${indent(paragraphs.join('\n\n'))}\n`),
    refusal ? { cause: refusal } : {},
  );
}

export function assertFetch(wait: string, fetch: unknown, kinds?: string[]): void {
  if (!(fetch instanceof Fetch))
    throw new TypeError(`${wait} takes a Fetch, such as ns.pods('app=web'), not the objects themselves`);
  if (kinds && !kinds.includes(fetch.query.kind)) {
    throw new TypeError(`${wait} takes a fetch of ${kinds.join(', ')}, not of ${fetch.query.kind}`);
  }
}

/** Resolves with the objects that meet `rule`, by name. `goal` completes "did not …". */
export async function waitFor<T extends KubernetesObject>(
  fetch: Fetch<T>,
  goal: string,
  rule: Rule<T>,
  options: ReadinessOptions,
): Promise<T[]> {
  const atCallSite = captureCallSite();
  const title = `${fetch.toString()} to ${goal}`;

  return step(
    `wait for ${title}`,
    async () => {
      const deadline = startDeadline(options, DEFAULT_TIMEOUT);
      let vigil!: Vigil<T>;
      const outcome = new Promise<T[] | undefined>((resolve, reject) => {
        vigil = new Vigil(fetch, rule, crashLoopRule(options.failFast, deadline), {
          onError: reject,
          onVerdict(verdict) {
            if (!verdict.met && (options.failFast === false || !verdict.obstacles.some(({ hopeless }) => hopeless)))
              return;
            vigil.close();
            resolve(verdict.met ? verdict.objects : undefined);
          },
        });
        vigil.start();
      });
      let ticks = 0;
      const ticker = setInterval(() => {
        if (!vigil.trouble) vigil.judge();
        if (++ticks % TICKS_PER_REMINDER > 0) return;
        progress(`still waiting (${formatDuration(deadline.elapsed())}) for ${title}: ${whereItStands(vigil)}`);
      }, TICK);

      let refusal: unknown;
      try {
        const objects = await abortable(outcome, deadline.signal);
        if (objects) return objects.map(copyOf).sort(byName);
      } catch (error) {
        if (deadline.signal.aborted && !deadline.expired) throw error;
        if (!deadline.expired) refusal = error;
      } finally {
        clearInterval(ticker);
        deadline.cancel();
        vigil.close();
      }
      throw atCallSite(await explain(fetch, goal, vigil, deadline, refusal));
    },
    'wait',
  );
}
