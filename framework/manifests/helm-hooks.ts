// What the pods of a chart's hooks logged. helm only says that a hook failed, and its own `test --logs` fails a passed
// test whose hook is not a pod or is deleted on success.
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Job, V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../api/index.js';
import { isKind, JOB, nameOf, POD, summarize } from '../objects/index.js';
import { indent, messageOf, terminalText } from '../text/index.js';
import type { ChartObject } from './helm.js';

/** A helm command failed, and the message has the logs of its hooks. */
export class HelmHookError extends Error {
  override readonly name = 'HelmHookError';

  constructor(cause: unknown, logs: string) {
    super(terminalText(`${messageOf(cause).trimEnd()}\n${logs}`), { cause });
  }
}

type HelmVerb = 'install' | 'upgrade' | 'test' | 'delete';

const POLL = 200;
const READ_TIMEOUT = 5_000;
const SHOWN_LINES = 50;

const listed = ({ metadata }: ChartObject, annotation: string) =>
  String(metadata.annotations?.[`helm.sh/${annotation}`] ?? '')
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);

/** With no verb, whether it is any hook. */
export function isHook(object: ChartObject, verb?: HelmVerb): boolean {
  return listed(object, 'hook').some((event) => !verb || event.split('-').includes(verb));
}

/** Whether `helm uninstall` is told to leave it. */
export const isKept = (object: ChartObject): boolean => listed(object, 'resource-policy').includes('keep');

/** The logs of the hooks that one helm command runs. For `test` that is all of them, and otherwise those that failed. */
export class HookLogs {
  private readonly seen = new Map<string, string>();

  constructor(
    private readonly api: ApiClient,
    private readonly namespace: string,
    private readonly verb: HelmVerb,
  ) {}

  /** Runs the command, and meanwhile copies the logs of the pods that will be deleted if they fail. */
  async during<T>(objects: ChartObject[], command: () => Promise<T>): Promise<T> {
    const fleeting = this.hooksIn(objects).filter(
      (hook) =>
        listed(hook, 'hook-delete-policy').includes('hook-failed') ||
        (hook as V1Job).spec?.template?.spec?.restartPolicy === 'OnFailure',
    );
    let isRunning = fleeting.length > 0;
    const copy = async () => {
      for (; isRunning; await sleep(POLL, undefined, { ref: false })) await this.update(fleeting);
    };
    void copy();
    return command().finally(() => (isRunning = false));
  }

  async read(objects: ChartObject[]): Promise<string> {
    await this.update(this.hooksIn(objects), true);
    return [...this.seen.values()].join('\n');
  }

  /** The error of the command, with the logs if there are any. */
  async explain(error: unknown, objects: ChartObject[]): Promise<unknown> {
    const logs = await this.read(objects);
    return logs ? new HelmHookError(error, logs) : error;
  }

  private hooksIn(objects: ChartObject[]): ChartObject[] {
    return objects.filter((object) => isKind(object, POD, JOB) && isHook(object, this.verb));
  }

  private async update(hooks: ChartObject[], isLast = false): Promise<void> {
    for (const hook of hooks) {
      const key = `${hook.kind} ${nameOf(hook)}`;
      try {
        const pod = await this.newestPodOf(hook);
        if (pod?.status?.phase === 'Succeeded' && this.verb !== 'test') this.seen.delete(key);
        else if (pod) this.seen.set(key, await this.logsOf(pod));
      } catch (error) {
        if (isLast && !this.seen.has(key)) this.seen.set(key, `no log of the hook ${key}: ${messageOf(error)}`);
      }
    }
  }

  private async newestPodOf(hook: ChartObject): Promise<V1Pod | undefined> {
    const name = nameOf(hook);
    const query = isKind(hook, JOB)
      ? { labelSelector: `job-name=${name}` }
      : { fieldSelector: `metadata.name=${name}` };
    const text = await this.ask(`/api/v1/namespaces/${hook.metadata.namespace || this.namespace}/pods`, query);
    const createdAt = ({ metadata }: V1Pod) => new Date(metadata?.creationTimestamp ?? 0).getTime();
    return (JSON.parse(text) as { items: V1Pod[] }).items.sort((a, b) => createdAt(b) - createdAt(a))[0];
  }

  private async logsOf(pod: V1Pod): Promise<string> {
    const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
    const statuses = [...initContainerStatuses, ...containerStatuses];
    const started = statuses.filter(({ state, lastState }) => !state?.waiting || lastState?.terminated);
    const path = `/api/v1/namespaces/${pod.metadata?.namespace}/pods/${nameOf(pod)}/log`;
    const tailLines = this.verb === 'test' ? undefined : SHOWN_LINES;
    const logs = started.map(async ({ name }) => {
      const log = (await this.ask(path, { container: name, tailLines })).trimEnd() || '(nothing)';
      return `log of ${nameOf(pod)}${statuses.length > 1 ? `, container ${name}` : ''}:\n${indent(log)}`;
    });
    const isStuck = started.length === 0 || started.length < statuses.length;
    return [...(await Promise.all(logs)), ...(isStuck ? [`hook has not started: ${summarize(pod)}`] : [])].join('\n');
  }

  // With a signal of its own, since the command's may be what ended it.
  private ask(path: string, query: Record<string, string | number | undefined>): Promise<string> {
    return this.api.text({ path, query, signal: AbortSignal.timeout(READ_TIMEOUT) });
  }
}
