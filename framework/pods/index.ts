export { type Aim, aimAt, inPod, type PodSource, targetOf } from './aim.js';
export { copyFrom, type CopyOptions, copyTo } from './copy.js';
export * from './exec.js';
export { followLines, type LogOptions, logNeed, type LogWaitOptions, readLogs, waitForLog } from './logs.js';
export { type Component, componentMetrics, type Metrics, type MetricSample, parseMetrics } from './metrics.js';
export * from './parameters.js';
export * from './pod-target.js';
export { callAimedPod, joinToPod, portForward, type PortForward } from './port-forward.js';
