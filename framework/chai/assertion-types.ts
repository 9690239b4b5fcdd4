// Later overloads win, so those of chai must be loaded first.
/// <reference types="chai" preserve="true" />
import type { KubernetesObject } from '@kubernetes/client-node';
import type { Check, CheckOptions, EventuallyOptions, History } from '../history/index.js';
import type { WaitOptions } from '../scope/index.js';
import type { CountOptions, ReadinessOptions } from '../wait/index.js';
import type { Fetch } from '../watch/index.js';
import type { PartOf } from './partial-match.js';

/** Which status a condition must have, and how long to wait for it. */
export interface ConditionOptions extends ReadinessOptions {
  /** `True` by default. */
  status?: 'True' | 'False' | 'Unknown';
}

/** With no type given to `fetch`, any field may be matched. */
type Pattern<T> = keyof T extends keyof KubernetesObject ? PartOf<T> & Record<string, unknown> : PartOf<T>;

/** Each waits, and resolves with the objects that passed. */
export interface FetchAssertion<T extends KubernetesObject> {
  /** Only for reading well. */
  readonly to: this;
  /** Only for reading well. */
  readonly be: this;
  /** Only for reading well. */
  readonly have: this;
  /** Pods ready, workloads rolled out, Services with their endpoints, CRDs established; otherwise the Ready condition. */
  readonly ready: Promise<T[]> & ((options?: CountOptions) => Promise<T[]>);
  /** Exactly this many objects exist, terminating ones included. */
  count(count: number, options?: WaitOptions): Promise<T[]>;
  /** There is at least one object, and each has this condition for its current generation. */
  condition(type: string, options?: ConditionOptions): Promise<T[]>;
  /** There is at least one object, and each has these fields. Lists match in any order, and may have more items. */
  matchObject(part: Pattern<T>, options?: WaitOptions): Promise<T[]>;
  /** At least one object has these fields. Resolves with those that do. */
  containObject(part: Pattern<T>, options?: WaitOptions): Promise<T[]>;
  /** As `waitUntil`. */
  reach(check: Check<T[]>, options?: EventuallyOptions): Promise<T[]>;
}

/** The checks of a history, as assertions. Each must be awaited. */
export interface HistoryAssertion<T extends KubernetesObject> {
  /** Only for reading well. */
  readonly to: this;
  /** As `history.always`. */
  always(check: Check<T[]>, options?: CheckOptions): Promise<void>;
  /** As `history.never`. */
  never(check: Check<T[]>, options?: CheckOptions): Promise<void>;
  /** As `history.eventually`. */
  reach(check: Check<T[]>, options?: EventuallyOptions): Promise<T[]>;
  /** As `history.holdsFor`. */
  holdFor(duration: number, check: Check<T[]>, options?: CheckOptions): Promise<void>;
}

declare global {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- chai's types can be extended in no other way
  namespace Chai {
    interface ExpectStatic {
      <T extends KubernetesObject>(fetch: Fetch<T>, message?: string): FetchAssertion<T>;
      <T extends KubernetesObject>(history: History<T>, message?: string): HistoryAssertion<T>;
    }
  }
}
