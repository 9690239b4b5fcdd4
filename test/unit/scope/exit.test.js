import { expect } from 'chai';
import { startScript } from '../../support/node-script.js';

describe("intercepting the process's events", () => {
  // execa puts back the process.emit that it saw when it was loaded, each time that a program ends.
  for (const order of ['before', 'after']) {
    it(`outlasts a program that is run by a library loaded ${order} it began`, async () => {
      const { output } = await startScript(`
        import { interceptProcessEvents } from '#framework/scope/index';
        if ('${order}' === 'before') await import('execa');
        interceptProcessEvents((event) => (event === 'passed' && console.log('offered')) || event === 'taken');
        for (const event of ['taken', 'passed']) process.on(event, () => console.log(event));
        const emitBoth = () => ['taken', 'passed'].forEach((event) => process.emit(event));
        const running = (await import('execa')).execa('true');
        emitBoth();
        await running;
        emitBoth();`).ended;
      expect(output).to.equal('offered\npassed\n'.repeat(2));
    });
  }
});
