export * from './check.js';
export { History, record } from './history.js';
export { HistoryError, InconclusiveError, type RecordOptions } from './recording.js';
export { type Moment, Timeline } from './timeline.js';
export { join, type Joined, type LagOptions, View } from './view.js';
