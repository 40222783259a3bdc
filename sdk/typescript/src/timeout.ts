/** A timer that fires later than this was held up, as by a level that is loading. */
const lateMs = 150;

/** Time to wait for the network. Time in which the game's thread was held up is not counted, since nothing could be sent or read in it. */
export class Timeout {
  private readonly stepMs: number;

  constructor(public leftMs: number) {
    this.stepMs = Math.min(leftMs / 10, 100);
  }

  /** Waits for work that never fails, for no longer than `mostMs` or the time that is left, and returns whether it finished. */
  async within(work: Promise<unknown>, mostMs = this.leftMs): Promise<boolean> {
    let finished = false;
    let endStep = (): void => {};
    void work.then(() => {
      finished = true;
      endStep();
    });
    for (const until = Math.max(this.leftMs - mostMs, 0); !finished && this.leftMs > until; ) {
      const [started, stepMs] = [performance.now(), Math.min(this.stepMs, this.leftMs - until)];
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, stepMs);
        endStep = () => resolve(clearTimeout(timer));
      });
      const tookMs = performance.now() - started;
      this.leftMs -= tookMs > stepMs + lateMs ? stepMs : tookMs;
    }
    return finished;
  }
}
