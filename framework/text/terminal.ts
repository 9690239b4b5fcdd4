import { styleText } from 'node:util';
import { printable } from './markup.js';

export type Colour = 'green' | 'red' | 'yellow' | 'cyan' | 'magenta' | 'gray' | 'bold';
export type Paint = (colour: Colour, text: string) => string;

export function painter(enabled = process.stdout.isTTY && process.stdout.hasColors()): Paint {
  return (colour, text) => (enabled ? styleText(colour, text, { validateStream: false }) : text);
}

/** Text that can neither drive the terminal nor be taken for a command by GitHub's runner. */
export function terminalText(text: string): string {
  const plain = printable(text).replace(/\r\n?/g, '\n');
  return process.env.GITHUB_ACTIONS ? plain.replace(/^(\s*:)(?=:)|##(?=\[)/gm, '$&\u200B') : plain;
}

export function terminalLine(text: string): string {
  return terminalText(text.replace(/\s+/g, ' '));
}
