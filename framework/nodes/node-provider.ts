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

/** An image to build, with absolute paths. */
export interface ImageBuild {
  /** The build's context. */
  folder: string;
  /** The Dockerfile's path. */
  dockerfile: string;
  /** The image's name, with or without a tag. */
  name: string;
  /** The values of the Dockerfile's `ARG`s. */
  args: Record<string, string>;
}

/** Brings images to the nodes. A registry or a hook can, on any cluster. */
export interface ImageLoader {
  /** Loads a local image onto the nodes, and resolves with the reference to use for it. */
  loadImage(image: string): Promise<string>;
  /** Builds an image unless nothing has changed, and loads it. */
  buildImage?(build: ImageBuild): Promise<string>;
  /** Builds and loads it if need be. */
  fixtureImage(): Promise<string>;
}

/** Root's access to the machines. */
export interface NodeShell {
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
}

/** Runs containers beside the nodes. */
export interface ContainerHost {
  /** Starts a container on the nodes' network. */
  attach(container: GenericContainer): Promise<Omit<AttachedContainer, typeof Symbol.asyncDispose>>;
}

/** A backend that offers all that the Kubernetes API does not, as kind on this machine does. */
export interface NodeProvider extends ImageLoader, NodeShell, ContainerHost {
  /** For locks and the undo log. It is removed with the cluster. */
  stateDir: string;
  /** The path of the program, which is installed if need be. */
  tool(name: Tool): Promise<string>;
}

/** What tests can do on a cluster beyond using its API. A test asks for each by the need of the same name. */
export interface Offers {
  /** The fixture image can reach the nodes, and so can yours unless `fixtureImage` is the only way in. */
  images: boolean;
  /** `execOnNode` and the faults on nodes and the control plane work. */
  nodeShell: boolean;
  /** `attach` works. */
  containers: boolean;
  /** A test may disturb the whole cluster: it is kind's, or `allowDisruption` is set. */
  disruption: boolean;
}
