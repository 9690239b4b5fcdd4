export * from './arguments.js';
export { asError, messageOf, SetupError } from './errors.js';
export { markup, Markup, printable, relativeUrl } from './markup.js';
export { redact, rememberSecret } from './masking.js';
export { progress } from './progress.js';
export { redactDeeply } from './redact-deeply.js';
export { type Colour, type Paint, painter, terminalLine, terminalText } from './terminal.js';
export { firstOf, formatDuration, indent, plural } from './wording.js';
