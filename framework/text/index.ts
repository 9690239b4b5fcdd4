export * from './arguments.js';
export * from './errors.js';
export { markup, Markup, printable, relativeUrl } from './markup.js';
export { endOf, redact, rememberName, rememberSecret, startOf, urlPasswordsIn } from './masking.js';
export { progress, redactDeeply, safeError, safeText } from './output.js';
export { type Colour, type Paint, painter, terminalLine, terminalText } from './terminal.js';
export { firstOf, formatDuration, indent, plural, SEARCH_NOTE, shellWord } from './wording.js';
