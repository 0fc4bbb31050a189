// SPDX-License-Identifier: GPL-2.0
/*
 * Sleeps in many kinds of frames, and prints each one's own stack. Each step
 * ends at a byte of input.
 */
import java.io.IOException;
import java.util.Arrays;
import java.util.stream.Collectors;

public class Frames {
	static class Ledger {}

	static final Ledger ledger = new Ledger();
	static int sum;

	interface Shape { int sides(); }
	static class Square implements Shape { public int sides() { return 4; } }
	static class Circle implements Shape { public int sides() { return 0; } }

	static void pause(boolean really) {
		if (really)
			sleep();
	}

	static void sleep() {
		StackTraceElement[] stack = new Throwable().getStackTrace();

		System.out.println(Arrays.stream(stack).skip(2).map(
			each -> each.getClassName() + "." + each.getMethodName() + ":" + each.getLineNumber()
		).collect(Collectors.joining(" ")));
		try {
			Thread.sleep(200);
			System.in.read();
		} catch (InterruptedException | IOException error) {
			throw new IllegalStateException(error);
		}
	}

	static void interpreted() {
		pause(true);
	}

	static int inlined(int i, boolean really) {
		pause(really);
		return i + 1;
	}

	static void compiled(int i, boolean really) {
		sum += inlined(i, really);
	}

	/* A second class of Shape undoes the compiled caller, while it is on the stack. */
	static void deoptimised(boolean really) {
		if (really)
			sum += new Circle().sides();
		pause(really);
	}

	static void assuming(Shape shape, boolean really) {
		deoptimised(really);
		sum += shape.sides();
	}

	static void blocked() {
		synchronized (ledger) {
			sum++;
		}
	}

	public static void main(String[] arguments) throws Exception {
		interpreted();
		for (int i = 0; i <= 50000; i++)
			compiled(i, i == 50000);
		for (int i = 0; i <= 50000; i++)
			assuming(new Square(), i == 50000);

		Thread waiter = new Thread(Frames::blocked);

		synchronized (ledger) {
			waiter.start();
			System.in.read();
		}
		waiter.join();
	}
}
