export { artifactsFolder, assertReplaceable, attemptAll, MOVE_IT, writeArtifact } from './artifacts.js';
export { watchTest } from './evidence/watch-test.js';
export { appendJobSummary, failureDetails, markdownTable, markdownText } from './results/github.js';
export { junitXml } from './results/junit.js';
export * from './results/model.js';
export { failureSections, reportPage } from './results/page.js';
export * from './results/store.js';
export { toReportedError } from './results/reported-error.js';
export { applyReporterOptions, type Ending, type ReporterOptions, RunReporter } from './results/run-reporter.js';
