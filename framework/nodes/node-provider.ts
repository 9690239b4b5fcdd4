import type { GenericContainer, StartedTestContainer } from 'testcontainers';
import type { ExecResult } from '../pods/index.js';
import type { Resource } from '../scope/index.js';

export type Tool = 'kubectl' | 'helm';

export interface AttachedContainer extends Resource {
  container: StartedTestContainer;
  /** Its addresses on the nodes' network, which pods can reach. */
  ips: string[];
}

/** Access to a cluster's machines, which the Kubernetes API does not give. */
export interface NodeProvider {
  /** For locks and the undo log. It is removed with the cluster. */
  stateDir: string;
  nodes(): Promise<{ name: string; role: 'control-plane' | 'worker' }[]>;
  exec(
    node: string,
    argv: string[],
    options?: { stdin?: string | Uint8Array; signal?: AbortSignal },
  ): Promise<ExecResult>;
  control(node: string, action: 'pause' | 'unpause' | 'restart'): Promise<void>;
  loadImage(image: string): Promise<string>;
  /** Builds and loads it if need be. */
  fixtureImage(): Promise<string>;
  attach(container: GenericContainer): Promise<Omit<AttachedContainer, typeof Symbol.asyncDispose>>;
  tool(name: Tool): Promise<string>;
}
