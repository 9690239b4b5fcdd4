import type { GenericContainer, StartedTestContainer } from 'testcontainers';
import type { ExecResult } from '../pods/index.js';
import type { Resource } from '../scope/index.js';

/** A program that kubeproof runs for its user. */
export type Tool = 'kubectl' | 'helm';

/** A container that runs beside the nodes. */
export interface AttachedContainer extends Resource {
  /** testcontainers' own handle on it. */
  container: StartedTestContainer;
  /** Its addresses on the nodes' network, which pods can reach. */
  ips: string[];
}

/** Access to a cluster's machines, which the Kubernetes API does not give. */
export interface NodeProvider {
  /** For locks and the undo log. It is removed with the cluster. */
  stateDir: string;
  /** The machines, by the names of their Node objects. */
  nodes(): Promise<{ name: string; role: 'control-plane' | 'worker' }[]>;
  /** Runs a command on a node, as root. A non-zero exit is a result, not an error. */
  exec(
    node: string,
    argv: string[],
    options?: { stdin?: string | Uint8Array; signal?: AbortSignal },
  ): Promise<ExecResult>;
  /** Freezes, resumes or restarts a node. Nothing undoes it; the faults do that. */
  control(node: string, action: 'pause' | 'unpause' | 'restart'): Promise<void>;
  /** Loads a local image onto the nodes, and resolves with the reference to use for it. */
  loadImage(image: string): Promise<string>;
  /** Builds and loads it if need be. */
  fixtureImage(): Promise<string>;
  /** Starts a container on the nodes' network. */
  attach(container: GenericContainer): Promise<Omit<AttachedContainer, typeof Symbol.asyncDispose>>;
  /** The path of the program, which is installed if need be. */
  tool(name: Tool): Promise<string>;
}
