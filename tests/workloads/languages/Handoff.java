// SPDX-License-Identifier: GPL-2.0
import java.util.concurrent.SynchronousQueue;

/** Threads that pass items through a queue, for so many milliseconds. */
public class Handoff {
    static final SynchronousQueue<Integer> queue = new SynchronousQueue<>();

    static void consume() {
        try {
            while (queue.take() > 0) {
            }
        } catch (InterruptedException stop) {
            Thread.currentThread().interrupt();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        new Thread(Handoff::consume).start();
        for (int left = Integer.parseInt(arguments[0]); left >= 0; left--) {
            Thread.sleep(1);
            queue.put(left);
        }
    }
}
