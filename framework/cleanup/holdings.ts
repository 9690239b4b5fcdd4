import { currentScope, type Resource } from '../scope/index.js';
import { messageOf } from '../text/index.js';

/** What was made through one handle. Each item is undone when its scope ends or the handle closes, whichever is first. */
export class Holdings {
  private readonly open = new Set<Resource>();
  private closed: Promise<void> | undefined;

  constructor(
    private readonly name: string,
    private readonly parent?: Holdings,
  ) {}

  get closing(): boolean {
    return this.closed !== undefined || (this.parent?.closing ?? false);
  }

  hold(label: string, undo: () => unknown): Resource {
    const lineage = this.lineage();
    const ended = lineage.find(({ closed }) => closed !== undefined);
    if (ended) throw new Error(`cannot take on "${label}": ${ended.name} is closed`);
    const resource = currentScope().defer(label, async () => {
      try {
        await undo();
      } finally {
        for (const { open } of lineage) open.delete(resource);
      }
    });
    for (const { open } of lineage) open.add(resource);
    return resource;
  }

  /** Newest first. One failure does not stop the rest. */
  close(): Promise<void> {
    return (this.closed ??= Promise.resolve().then(async () => {
      const failures: unknown[] = [];
      for (const resource of [...this.open].reverse()) await resource.close().catch((error) => failures.push(error));
      throwAll(failures);
    }));
  }

  private lineage(): Holdings[] {
    return [this, ...(this.parent?.lineage() ?? [])];
  }
}

export function throwAll(failures: unknown[]): void {
  if (failures.length > 1) throw new AggregateError(failures, failures.map(messageOf).join('\n'));
  if (failures.length === 1) throw failures[0];
}
