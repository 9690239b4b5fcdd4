import type { V1APIResource, V1APIResourceList } from '@kubernetes/client-node';
import { UnknownKindError, unlessStatus } from './errors.js';

/** A kind of object, as a manifest names it. */
export interface KindRef {
  /** Such as `apps/v1`. */
  apiVersion: string;
  /** Such as `Deployment`. */
  kind: string;
}

/** Where a kind is served. */
export interface ResourceInfo {
  /** Its name in paths, such as `deployments`. */
  plural: string;
  /** Whether its objects live in namespaces. */
  namespaced: boolean;
}

export function groupPath(apiVersion: string): string {
  return apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
}

/** Finds a kind's place in the API, asking for one group at a time and again whenever a kind is missing. */
export class Discovery {
  private readonly known = new Map<string, V1APIResource[]>();
  private readonly asking = new Map<string, Promise<V1APIResource[]>>();

  constructor(private readonly get: (path: string) => Promise<V1APIResourceList>) {}

  async resource({ apiVersion, kind }: KindRef): Promise<ResourceInfo> {
    const isWanted = (resource: V1APIResource): boolean => resource.kind === kind;
    const found =
      this.known.get(apiVersion)?.find(isWanted) ??
      (this.asking.has(apiVersion) ? (await this.refresh(apiVersion)).find(isWanted) : undefined) ??
      (await this.refresh(apiVersion)).find(isWanted);
    if (found) return { plural: found.name, namespaced: found.namespaced };
    const served = this.known.get(apiVersion)?.map((resource) => resource.kind) ?? [];
    const hint = served.length > 0 ? `it has ${served.join(', ')}` : 'check the apiVersion, or install its CRD';
    throw new UnknownKindError(`the cluster has no kind ${kind} in ${apiVersion}: ${hint}`);
  }

  forget(apiVersion: string): void {
    this.known.delete(apiVersion);
  }

  private refresh(apiVersion: string): Promise<V1APIResource[]> {
    const answer = this.asking.get(apiVersion) ?? this.ask(apiVersion).finally(() => this.asking.delete(apiVersion));
    this.asking.set(apiVersion, answer);
    return answer;
  }

  private async ask(apiVersion: string): Promise<V1APIResource[]> {
    const { resources = [] } = (await this.get(groupPath(apiVersion)).catch(unlessStatus(404))) ?? {};
    const topLevel = resources.filter(({ name }) => !name.includes('/'));
    this.known.set(apiVersion, topLevel);
    return topLevel;
  }
}
