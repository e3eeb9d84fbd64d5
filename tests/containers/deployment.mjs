// A shipped manifest in a namespace of its own, and what an operator does to it.

import assert from 'node:assert/strict';

import { eventually, run } from './support.mjs';

export const RECIPES = '../../examples/deploy';

export class Deployment {
  /** The pods that serve, as of the last `settle`. */
  pods = [];
  /** How the others ended. One that outlasted its grace period was killed, and has code 137. */
  exits = [];

  constructor(namespace) {
    this.namespace = namespace;
  }

  kubectl(words, input) {
    return run('kubectl', ['--namespace', this.namespace, ...words.split(' ')], input);
  }

  /** `edit` may change the manifest's objects, of which the first is the Deployment. */
  async apply(manifest, edit = () => {}) {
    await this.kubectl(`create namespace ${this.namespace}`);
    const shipped = await this.kubectl(`apply --dry-run=client -o json -f ${RECIPES}/${manifest}`);
    const list = JSON.parse(shipped);
    edit(list.items);
    this.name = list.items[0].metadata.name;
    // This keeps the record of a deleted pod, and changes nothing in how it is stopped.
    list.items[0].spec.template.metadata.finalizers = ['example.com/keep'];
    await this.kubectl('create --validate=strict -f -', JSON.stringify(list));
    this.address = await this.kubectl(`get service ${this.name} -o jsonpath={.spec.clusterIP}`);
    this.origin = `http://${this.address}`;
    await this.settle();
    await eventually(() => fetch(this.origin, { signal: AbortSignal.timeout(2000) }));
  }

  /** Waits until the new pods are ready and the old ones have ended. */
  async settle() {
    await this.kubectl(`rollout status deployment/${this.name}`);
    const replicas = Number(await this.kubectl(`get deployment ${this.name} -o jsonpath={.spec.replicas}`));
    const check = async () => {
      const { items } = JSON.parse(await this.kubectl('get pods -o json'));
      const container = (pod) => pod.status.containerStatuses[0];
      this.pods = items.filter((pod) => !pod.metadata.deletionTimestamp);
      assert.deepEqual(this.pods.map((pod) => container(pod).ready), Array(replicas).fill(true));
      const deleted = items.filter((pod) => pod.metadata.deletionTimestamp).map(container);
      assert.ok(deleted.every(({ state }) => state.terminated), 'a deleted pod is still running');
      this.exits = deleted.map(({ state, restartCount }) => ({ code: state.terminated.exitCode, restartCount }));
    };
    await eventually(check, 1500);
  }

  async roll() {
    await this.kubectl(`rollout restart deployment/${this.name}`);
    await this.settle();
  }

  async scale(replicas) {
    await this.kubectl(`scale deployment/${this.name} --replicas ${replicas}`);
    await this.settle();
  }

  /** Asks as `kubectl drain` does, so the disruption budget has its say. */
  async evict() {
    const { name } = this.pods[0].metadata;
    const eviction = JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
    await this.kubectl(`create --raw /api/v1/namespaces/${this.namespace}/pods/${name}/eviction -f -`, eviction);
    await this.settle();
  }
}
