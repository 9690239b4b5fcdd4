import type { KubernetesObject } from '@kubernetes/client-node';
import type { SpawnOptions } from '../os/index.js';
import type { Resource, WaitOptions } from '../scope/index.js';
import type { Fetch } from '../watch/index.js';

/** A part of the control plane of a kind cluster. */
export interface ComponentTarget {
  /** The only one that can be intercepted. */
  component: 'kube-controller-manager';
}

/** A controller that runs in the cluster. */
export interface WorkloadTarget {
  /** Its Deployment, StatefulSet or DaemonSet. */
  workload: Fetch<KubernetesObject>;
  /** Needed if its pods have several. */
  container?: string;
}

/** A controller to start on this machine, with a `KUBECONFIG` that leads through the proxy. */
export interface CommandTarget {
  /** The program and its arguments. No shell reads them. */
  command: readonly string[];
  /** Added to this process's variables. A `KUBECONFIG` here names the login that it is to act with. */
  env?: SpawnOptions['env'];
  /** The folder to run it in. */
  cwd?: SpawnOptions['cwd'];
  /** As for `t.spawn`. By default it has started once the server has answered it. */
  ready?: SpawnOptions['ready'];
}

/** The controller whose traffic is intercepted. */
export type Target = ComponentTarget | WorkloadTarget | CommandTarget;

/** A verb as RBAC and the audit log name it. */
export type Verb = 'get' | 'list' | 'watch' | 'create' | 'update' | 'patch' | 'delete' | 'deletecollection';

/** An HTTP method, which stands for the verbs that use it. */
export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

/** Picks requests. What is left out matches anything, but leases and events are disturbed only if `resource` names them. */
export interface RequestMatch {
  /** One or several, as in `'update'` or `['POST', 'PUT']`. */
  verb?: Verb | Method | readonly (Verb | Method)[];
  /** As in RBAC: `pods` or `jobs/status`. A group tells two of one name apart, as in `jobs.batch/status`. */
  resource?: string;
  /** Where watches are asked for, one of all namespaces matches any. */
  namespace?: string;
  /** The object's name, or its `generateName`. Where watches are asked for, one of all names matches any. */
  name?: string | RegExp;
  /** A further test, which a disturbance asks once of each request that meets the rest. */
  where?: (request: ControllerRequest) => boolean;
  /** Which of the matching requests to take, counted from 1, and for a disturbance from when it is armed. */
  nth?: number;
}

/** One request that the controller made. It has no body and no headers. Times are milliseconds since the epoch. */
export interface ControllerRequest {
  /** Counts the interception's requests from 1. */
  readonly id: number;
  /** When it reached the proxy. */
  readonly time: number;
  /** As in "POST of configmaps/o-invoice" or "watch of jobs". */
  readonly title: string;
  /** Such as `PUT`. */
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  /** Such as `update`. */
  readonly verb: Verb;
  /** Whether it asks for a change. A dry run, a review of a token or of access, and an upgrade do not. */
  readonly isWrite: boolean;
  /** Empty for the core group. */
  readonly group: string;
  /** Such as `jobs/status`. Empty for discovery and other paths that are no resource. */
  readonly resource: string;
  /** Absent for all namespaces, and for a kind that has none. */
  readonly namespace?: string;
  /** With `generateName`, it is known once the server has answered. */
  readonly name?: string;
  /** What a created object's name was to start with. */
  readonly generateName?: string;
  /** The status that the server answered with, or that of a refusal. */
  readonly status?: number;
  /** When the controller had its whole answer, or the exchange broke off. Absent while it is open. */
  readonly endedAt?: number;
  /** What the proxy did to it, such as `answer lost`. */
  readonly disturbed?: string;
}

/** One change that the server sent on a watch of the controller's. */
export interface WatchedEvent {
  /** When it reached the proxy, in milliseconds since the epoch. */
  readonly time: number;
  /** Bookmarks are left out. */
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED';
  /** The watch that carried it. */
  readonly watch: ControllerRequest;
  /** The object's. */
  readonly namespace?: string;
  /** The object's. */
  readonly name?: string;
}

/** Something that the proxy is armed to do. It ends with its scope, and fails its test if it was never reached. */
export interface Disturbance extends Resource {
  /** As in "hold the answer to the update of endpointslices". */
  readonly title: string;
  /** The request that it struck, once it is reached. */
  readonly request: ControllerRequest | undefined;
  /** When it was reached, in milliseconds since the epoch. */
  readonly reachedAt: number | undefined;
  /** When it was over, which is when an oracle's lag starts. For a crash, that is when the controller was back. */
  readonly releasedAt: number | undefined;
  /** Resolves once it has taken effect. */
  reached(options?: WaitOptions): Promise<ControllerRequest>;
  /** Lets go of what it holds, as `close()` does. For a crash, it resolves when the controller is back. */
  release(): Promise<void>;
  /** The same, but it is no failure if it was never reached. */
  cancel(): Promise<void>;
}

/** A crash. The controller is started again at once. */
export interface Crash extends Disturbance {
  /** The first write that the old process tried afterwards, if it got that far. It did not reach the server. */
  readonly nextWrite: ControllerRequest | undefined;
}

/** When a hold of a watch begins. */
export interface HoldWatchOptions {
  /** Just before this request goes to the server, and not at once. */
  from?: RequestMatch;
}

/** How many requests a hold takes. */
export interface HoldOptions {
  /** Every match until the release, and not only one. */
  every?: boolean;
}

/** How a request is refused. */
export interface RefuseOptions {
  /** From 400 to 599: 500 by default. */
  status?: number;
}

/** What counts as quiet. */
export interface QuietOptions extends WaitOptions {
  /** For how many milliseconds nothing must happen: 500 by default. */
  quietFor?: number;
}

/** A proxy between one controller and the API server. Each disturbance is armed at once, and strikes once. */
export interface Interception extends Resource {
  /** Delays all that the matching watches carry, so that the controller's cache goes stale. */
  holdWatch(match: RequestMatch, options?: HoldWatchOptions): Disturbance;
  /** Delays a request on its way to the server. */
  holdRequest(match: RequestMatch, options?: HoldOptions): Disturbance;
  /** Lets the server act on a request, and delays its answer. */
  holdAnswer(match: RequestMatch, options?: HoldOptions): Disturbance;
  /** Lets the server act on a request, and breaks it off before the controller has the answer. */
  loseAnswer(match: RequestMatch): Disturbance;
  /** Answers a request with an error, and keeps it from the server. */
  refuse(match: RequestMatch, options?: RefuseOptions): Disturbance;
  /** Breaks off the matching watches, or the next one if none is open. */
  cutWatch(match: RequestMatch): Disturbance;
  /** Lets the server act on a request, lets no later write through, kills the controller and starts it again. */
  crashAfter(match: RequestMatch): Crash;
  /** Kills the controller now, drops the requests and answers that are held, and resolves when it is back. */
  restart(options?: WaitOptions): Promise<void>;
  /** The matching requests so far, oldest first. */
  requests(match?: RequestMatch): ControllerRequest[];
  /** The changes that the watches have carried so far, for objects that match. Those in CBOR are not read. */
  events(match?: RequestMatch): WatchedEvent[];
  /** Resolves once the controller is up, waits for no answer but a held one, and has had no matching traffic for a while. */
  waitUntilQuiet(match?: RequestMatch, options?: QuietOptions): Promise<void>;
}
