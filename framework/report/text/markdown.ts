import { markup, printable } from '../../text/index.js';

/** One line of text for a table cell or a heading. */
export function markdownText(text: string): string {
  return printable(text)
    .replace(/\s+/g, ' ')
    .replace(/[!-/:-@[-`{-~]/g, '\\$&');
}

/** Markdown is not interpreted inside `<pre>`, and escaped text cannot close it. */
export function markdownBlock(text: string): string {
  return markup`<pre>${text}</pre>`.source;
}

/** Cells are Markdown already. */
export function markdownTable(header: string[], rows: string[][]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}
