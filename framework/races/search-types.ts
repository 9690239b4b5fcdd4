import type { WaitOptions } from '../scope/index.js';
import type { ControllerRequest, Verb } from './types.js';

/** What a trial does to the controller, named after the method of `Interception` that does the same. */
export type TrialKind = 'crashAfter' | 'loseAnswer' | 'holdAnswer' | 'refuse' | 'holdWatch';

/** A write of the undisturbed run, in terms that hold for any run of the scenario. */
export interface TrialWrite {
  /** Such as `PUT`. */
  readonly method: string;
  /** Such as `update`. */
  readonly verb: Verb;
  /** Empty for the core group. */
  readonly group: string;
  /** Such as `jobs/status`. */
  readonly resource: string;
  /** With `*` for a generated part, and `NAMESPACE` for the name of the scenario's namespace. */
  readonly name: string;
  /** Which of the successful writes of this verb, resource and name it is, counted from 1. */
  readonly nth: number;
}

/** One disturbance of one write. */
export interface RaceTrial {
  /** What the option `replay` takes. */
  readonly id: string;
  /** Completes "with", as in "the answer to its POST of configmaps/o-invoice lost". */
  readonly title: string;
  /** What it does. */
  readonly kind: TrialKind;
  /** The write that it does it at. */
  readonly write: TrialWrite;
  /** For `refuse`: 409, 429 or 500. */
  readonly status?: number;
  /** For `holdWatch`: the resource whose watch is held, such as `jobs`. */
  readonly watch?: string;
}

/** A scenario's second argument. Times are milliseconds since the epoch. */
export interface TrialContext {
  /** What this run does to the controller, and when it began and was over. Absent in the undisturbed run. */
  readonly disturbance: (RaceTrial & { readonly reachedAt?: number; readonly releasedAt?: number }) | undefined;
  /** When the controller was held up or down so far, for this trial or one beside it. An oracle's lags count from `to`. */
  readonly delays: readonly { readonly from: number; readonly to?: number }[];
  /** Resolves once the disturbance is over, or will not be reached, and the controller has gone quiet. */
  settle(options?: WaitOptions): Promise<void>;
}

/** A trial that failed. */
export interface RaceFinding {
  /** Its disturbance. */
  readonly trial: RaceTrial;
  /** What the scenario threw, or why its last wait no longer held. */
  readonly cause: Error;
  /** As in "with the answer to its POST of configmaps/o-invoice lost: expected 1 invoice, found 2". */
  readonly message: string;
  /** The variables that run only this trial, for a shell, to be put in front of the test's command. */
  readonly replay: string;
  /** The folder of its evidence and trace, if they were collected. */
  readonly evidence?: string;
}

/** The options of `exploreRaces`. A search that outlasts `timeout` fails, whereas one that spends its `budget` does not. */
export interface ExploreOptions extends WaitOptions {
  /** How many milliseconds and trials it may spend. It always ends in time for the test's own timeout. */
  budget?: { time?: number; trials?: number };
  /** Decides the order of the trials, and so which fit into the budget. By default `KUBEPROOF_SEED`, or a random one. */
  seed?: number;
  /** The kinds of disturbance to try: all by default. */
  kinds?: readonly TrialKind[];
  /** The resources whose writes and watches are disturbed, such as `jobs`, which includes `jobs/status`. */
  resources?: readonly string[];
  /** Leaves out the trials for which it returns false. */
  only?: (trial: RaceTrial) => boolean;
  /** Requests that are neither disturbed nor waited out, such as a heartbeat. */
  ignore?: (request: ControllerRequest) => boolean;
  /** The most trials that run side by side: 12 by default. */
  concurrency?: number;
  /** For how many milliseconds the controller must do nothing, for a hold or a trial to end. */
  quietFor?: number;
  /** After how many findings it stops: 3 by default. */
  maxFindings?: number;
  /** Returns the id of a known bug that explains a finding, which then goes into the report and fails nothing. */
  knownBug?: (finding: RaceFinding) => string | undefined;
  /** Runs only the trial with this id, after the undisturbed run. By default `KUBEPROOF_RACE`. */
  replay?: string;
}

/** What a search covered. Each of `trials` is in exactly one of the other lists. */
export interface SearchResult {
  /** Repeats its order. */
  readonly seed: number;
  /** The writes of the undisturbed run. */
  readonly writes: readonly TrialWrite[];
  /** The resources whose watches carried its changes. */
  readonly watches: readonly string[];
  /** All that were derived from them, and chosen by the options. */
  readonly trials: readonly RaceTrial[];
  /** The disturbance struck, and the scenario passed. */
  readonly passed: readonly RaceTrial[];
  /** It failed, and failed again alone. */
  readonly findings: readonly RaceFinding[];
  /** It failed, and `knownBug` explained that. */
  readonly known: readonly (RaceFinding & { readonly bug: string })[];
  /** It failed once, and then not alone. */
  readonly unrepeated: readonly RaceFinding[];
  /** It failed once, and could not be repeated: the search ended first, or the write did not come again. */
  readonly unconfirmed: readonly RaceFinding[];
  /** The controller did not make the write again, so these are not covered. */
  readonly unreached: readonly RaceTrial[];
  /** The search ended first, so these are not covered. */
  readonly untried: readonly RaceTrial[];
  /** The same in a sentence. */
  readonly summary: string;
}
