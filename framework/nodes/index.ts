export {
  type Component,
  COMPONENTS,
  healthOf,
  killComponent,
  manifestPath,
  runComponent,
  waitUntilControlPlaneServes,
} from './control-plane.js';
export type { AttachedContainer, ImageBuild, ImageLoader, NodeProvider, Offers, Tool } from './node-provider.js';
export {
  controlPlaneNodes,
  isRunning,
  FAULT_TIMEOUT,
  UNTIL_DEADLINE,
  type NodeAccess,
  nodePath,
  onNode,
  providerOf,
  script,
  writeOnNode,
} from './on-node.js';
