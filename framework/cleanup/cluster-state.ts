// The state that the handles on one cluster share, and the UndoGroup that each handle has to itself. An undo belongs
// both to a scope and to a group, and runs when the first of the two is closed. `made` tells clean-up which objects are
// about to be deleted anyway, so that it neither restores them nor waits out their pods' grace periods.
import type { ApiClient, Identity } from '../api/index.js';
import type { ImageLoader, NodeProvider, Tool } from '../nodes/index.js';
import { currentScope, type Resource, type Scope } from '../scope/index.js';
import { throwAll } from '../text/index.js';
import { keyOf, namespaceRef, type Ref } from './stored-object.js';

/** The version of IP that an address belongs to. */
export type IpFamily = 'IPv4' | 'IPv6';

/** What all handles on one opened cluster share. */
export interface ClusterState {
  name: string;
  version: string;
  ipFamilies: IpFamily[];
  nodeNames: string[];
  kubeconfigPath: string;
  stateDir: string;
  /** The kubeconfig's own identity, which does all clean-up. */
  admin: ApiClient;
  provider?: NodeProvider;
  images?: ImageLoader;
  /** The text of a Docker config file, for the namespaces that the run makes. */
  pullSecret?: string;
  allowDisruption?: boolean;
  tool(name: Tool): Promise<string>;
  /** Who is to delete each object that this run made, by `keyOf`. */
  made: Map<string, { scope: Scope; undos: UndoGroup }>;
  /** Namespaces whose deletion was asked for and not yet seen to end. */
  deleting: Set<string>;
  /** The cluster is dead, so changes are left in the undo log for the next run instead of each timing out. */
  abandoned?: boolean;
  /** Done once, before the first change. */
  prepared?: Promise<void>;
}

/** Who acts through a handle, and where what they make is held. */
export interface Access {
  state: ClusterState;
  client: ApiClient;
  identity?: Identity;
  undos: UndoGroup;
}

/** Whether the run made this object, and the clean-up that will delete it has begun. */
export function isDoomed({ made }: ClusterState, ref: Ref): boolean {
  const maker = made.get(keyOf(ref));
  return maker !== undefined && !maker.scope.kept && (maker.scope.signal.aborted || maker.undos.closing);
}

export function isInDoomedNamespace(state: ClusterState, { namespace }: Pick<Ref, 'namespace'>): boolean {
  return namespace !== undefined && (state.deleting.has(namespace) || isDoomed(state, namespaceRef(namespace)));
}

/** What was made through one handle. Each item is undone when its scope ends or the handle closes, whichever is first. */
export class UndoGroup {
  private readonly open = new Set<Resource>();
  private closed: Promise<void> | undefined;

  constructor(
    private readonly name: string,
    private readonly parent?: UndoGroup,
  ) {}

  get closing(): boolean {
    return this.closed !== undefined || (this.parent?.closing ?? false);
  }

  add(label: string, undo: () => unknown): Resource {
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

  private lineage(): UndoGroup[] {
    return [this, ...(this.parent?.lineage() ?? [])];
  }
}
