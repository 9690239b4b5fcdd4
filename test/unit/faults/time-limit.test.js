import { expect } from 'chai';
import { waitUntil } from 'kubeproof';
import { inject } from '#framework/faults/fault';
import { UNTIL_DEADLINE } from '#framework/nodes/index';
import { abortable, currentScope, startDeadline } from '#framework/scope/index';
import { rejectionOf } from '../../support/rejection.js';
import { useScriptedApi } from '../../support/scripted-api.js';
import { useFolders } from '../../support/temporary-folder.js';

describe("a fault's time limit", () => {
  const t = useScriptedApi();
  const folderWith = useFolders();
  const waitInVain = () => waitUntil(t.api.pods(), () => false);
  const hang = () => abortable(new Promise(() => undefined), currentScope().signal);

  async function failureOf(act, { timeout, testTimeout }) {
    const scope = currentScope().child('test');
    scope.deadline = testTimeout && Date.now() + testTimeout;
    const fault = { title: 'break it', target: 'it', timeout, plan: () => ({ undo: [], act }) };
    const error = await rejectionOf(scope.run(() => inject({ stateDir: folderWith() }, fault)));
    await scope.close();
    return error.message;
  }

  it('ends the waits inside it, however much time the test has left', async () => {
    expect(await failureOf(waitInVain, { timeout: 1_000, testTimeout: 10_000 })).to.match(
      /did not pass the check in (\d+ ms|1 s), all that the fault's timeout left/,
    );
  });

  it("gives way to the test's, if that is nearer", async () => {
    expect(await failureOf(waitInVain, { testTimeout: 2_000 })).to.include("all that the test's timeout left");
  });

  it("is all that the waits inside it have, and the undo's too, however long", async () => {
    const timeout = 3_600_000;
    const limits = [];
    const noteLimit = async () => {
      const deadline = startDeadline(UNTIL_DEADLINE, 0);
      deadline.cancel();
      limits.push(deadline.limit);
      return { exitCode: 0 };
    };
    const plan = () => ({ undo: [{ type: 'exec', node: 'n', argv: [] }], act: noteLimit, recovered: noteLimit });
    const cluster = { stateDir: folderWith(), provider: { exec: noteLimit } };
    await (await inject(cluster, { title: 'break it', target: 'it', timeout, plan })).close();
    expect(limits.map((limit) => Math.round(limit / 60_000))).to.deep.equal([60, 60, 60]);
  });

  it('cuts off a command that hangs, and names the fault', async () => {
    expect(await failureOf(hang, { timeout: 200 })).to.match(/^could not break it in 200 ms$/m);
  });
});
