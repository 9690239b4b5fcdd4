export type { Component } from '../nodes/index.js';
export { restartApiServer, restartControllerManager, setComponentFlag, stopController } from './control-plane.js';
export { removeDaemonSet } from './daemon-sets.js';
export { cordonNode, drainNode, type DrainOptions } from './drain.js';
export { editNodeFile, type EditOptions } from './files.js';
export { configureKubelet, forgetDevicesOnClose, restartKubelet } from './kubelet.js';
export { isolateNode } from './network.js';
export { type OutageOptions, pauseNode, restartNode } from './nodes.js';
export { type Taint, taintNode } from './taints.js';
