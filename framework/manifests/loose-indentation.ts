import { Lexer } from 'yaml';

// The lexer puts these control characters between its tokens. They are not in the text.
const [DOCUMENT_FOLLOWS, FLOW_CUT_SHORT, PLAIN_TEXT_FOLLOWS] = ['\x02', '\x18', '\x1f'];
const MAX_REPAIRS = 200;
const QUOTED = /"(?:[^"\\]|\\[^])*"|'(?:[^']|'')*'/y;
const FLOW_TOKEN = new RegExp(`(?<=[\\s,:[{])(?:${QUOTED.source})|(?<=\\s)#.*|[[\\]{}]`, 'g');

/**
 * kubectl lets the later lines of a quoted string, `[…]` or `{…}` start at any column; the YAML standard does not.
 * Indents such lines, which changes neither a value nor a line number.
 */
export function indentLooseLines(text: string): string {
  for (let repairs = 0; repairs < MAX_REPAIRS; repairs++) {
    const start = findCutShort(text);
    const end = start === undefined ? undefined : endOf(text, start);
    if (start === undefined || end === undefined) break;
    const loose = text.slice(start, end);
    if (/^(---|\.\.\.)(\s|$)/m.test(loose)) break;
    const column = start - text.lastIndexOf('\n', start);
    text = text.slice(0, start) + loose.replaceAll('\n', `\n${' '.repeat(column)}`) + text.slice(end);
  }
  return text;
}

function findCutShort(text: string): number | undefined {
  const openFlows: number[] = [];
  let offset = 0;
  let previous = '';
  for (const token of new Lexer().lex(text)) {
    const isPlainText = previous === PLAIN_TEXT_FOLLOWS;
    previous = token;
    if (token === FLOW_CUT_SHORT) return openFlows[0];
    if (token === DOCUMENT_FOLLOWS || token === PLAIN_TEXT_FOLLOWS) continue;
    if (!isPlainText) {
      if (token === '[' || token === '{') openFlows.push(offset);
      if (token === ']' || token === '}') openFlows.pop();
      if (/^["']/.test(token) && endOf(text, offset) !== offset + token.length) return openFlows[0] ?? offset;
    }
    offset += token.length;
  }
  return undefined;
}

/** Where the quoted string or flow collection that opens at `start` ends. */
export function endOf(text: string, start: number): number | undefined {
  if (text[start] === '"' || text[start] === "'") {
    QUOTED.lastIndex = start;
    return QUOTED.test(text) ? QUOTED.lastIndex : undefined;
  }
  let depth = 0;
  FLOW_TOKEN.lastIndex = start;
  for (let match; (match = FLOW_TOKEN.exec(text));) {
    if (match[0] === '[' || match[0] === '{') depth++;
    if ((match[0] === ']' || match[0] === '}') && --depth === 0) return FLOW_TOKEN.lastIndex;
  }
  return undefined;
}
