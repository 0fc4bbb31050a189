# SPDX-License-Identifier: GPL-2.0
"""tasks.py MODE SECONDS [IDLE_TASKS]: asyncio's tasks, waiting in one way.

A mode is a coroutine of this file. With $UVLOOP it runs on that loop. It
prints "ready" once its loop runs, and its own clock's figures at the end.
With 0 seconds, input ends it.
"""

import asyncio
import ctypes
import contextlib
import gc
import json
import os
import random
import sys
import threading
import time
import types
from collections import Counter

spent = Counter()
background = []


@contextlib.contextmanager
def timed(name):
    began = time.monotonic_ns()
    try:
        yield
    finally:
        spent[name] += time.monotonic_ns() - began


def start(*coroutines):
    background.extend(map(asyncio.ensure_future, coroutines))


async def think(seconds):
    with timed("think"):
        await asyncio.sleep(seconds * random.uniform(.5, 1.5))


async def serve_orders(queue):
    while True:
        await queue.get()


async def await_chain():
    """Parks tasks for good, beneath everything that passes an await on."""
    def forever():
        return asyncio.get_running_loop().create_future()

    async def rows():
        yield 1
        await forever()

    async def iterate():
        async for _ in rows():
            pass

    @contextlib.asynccontextmanager
    async def closing_slowly():
        try:
            yield
        finally:
            await asyncio.Event().wait()

    async def leave():
        async with closing_slowly():
            raise KeyError

    async def größe(depth):
        await (größe(depth - 1) if depth else asyncio.sleep(1000))

    class Wrapped:
        def __await__(self):
            return größe(2).__await__()

    class Delegating:
        def __await__(self):
            yield from Wrapped().__await__()

    @types.coroutine
    def by_hand():
        """The loop's iterator is a generator on its stack, and not awaited."""
        for future in (forever() for _ in range(2)):
            future._asyncio_future_blocking = True
            yield future

    async def await_it(awaitable):
        await awaitable

    async def take(lock):
        async with lock:
            await forever()

    class OwnTask(asyncio.Task):
        pass

    lock, semaphore, full = (asyncio.Lock(), asyncio.Semaphore(0),
                             asyncio.Queue(1))
    full.put_nowait(None)
    start(iterate(), leave(), await_it(Delegating()), await_it(by_hand()),
          take(lock), take(lock), take(semaphore), await_it(full.put(None)),
          serve_orders(asyncio.Queue()),
          await_it(asyncio.gather(größe(0), größe(40))),
          OwnTask(größe(1)), asyncio.sleep(0))
    await asyncio.sleep(.01)
    print("chains", json.dumps([
        list(frames(task.get_coro())) for task in asyncio.all_tasks()
        if task is not asyncio.current_task()]))


def frames(awaitable):
    """By what the interpreter itself says that each awaits."""
    for kind, link in ("cr", "await"), ("ag", "await"), ("gi", "yieldfrom"):
        if frame := getattr(awaitable, f"{kind}_frame", None):
            code = frame.f_code
            yield (getattr(code, "co_qualname", code.co_name),
                   code.co_filename, frame.f_lineno)
            yield from frames(getattr(awaitable, f"{kind}_{link}"))
    if type(awaitable).__name__.startswith(("async_generator_", "coroutine_")):
        yield from frames(gc.get_referents(awaitable)[0])


async def other_thread():
    """A second loop, which is given its task before it runs."""
    loop = asyncio.new_event_loop()
    background.append(loop.create_task(think(1000)))
    threading.Thread(target=loop.run_forever, daemon=True).start()


async def forked():
    """Each child has a copy of the tasks, and no loop.

    The second never resets its loop, as if it had not had a CPU yet.
    """
    start(think(1000))
    await asyncio.sleep(0)
    reader, writer = os.pipe()
    for fork in os.fork, ctypes.PyDLL(None).fork:
        if not fork():
            os.close(writer)
            os.read(reader, 1)
            os._exit(0)


async def repeat(step, *arguments):
    while True:
        await step(*arguments)


async def update_cache(lock):
    with timed("waiting"):
        await lock.acquire()
    await think(.01)
    lock.release()


async def lock():
    shared = asyncio.Lock()
    start(*(repeat(update_cache, shared) for _ in range(4)))


async def semaphore():
    shared = asyncio.Semaphore(2)
    start(*(repeat(update_cache, shared) for _ in range(6)))


async def place_order(queue):
    with timed("waiting"):
        await queue.put(None)


async def ship_order(queue):
    await queue.get()
    await think(.01)


async def full_queue():
    queue = asyncio.Queue(2)
    start(repeat(ship_order, queue),
          *(repeat(place_order, queue) for _ in range(3)))


async def idle():
    queue = asyncio.Queue()
    start(repeat(think, .1), *(serve_orders(queue) for _ in range(4)))


async def brief():
    with timed("brief"):
        await asyncio.sleep(random.uniform(.002, .008))


async def lengthy():
    with timed("lengthy"):
        await asyncio.sleep(random.uniform(.01, .03))


async def request():
    await brief()
    await lengthy()


async def shares():
    """Each request is a task of its own."""
    start(*(repeat(lambda: asyncio.ensure_future(request()))
            for _ in range(12)))


async def spin():
    until = time.monotonic() + .0005
    while time.monotonic() < until:
        pass
    await asyncio.sleep(0)


async def busy():
    await shares()
    start(repeat(spin))


async def churn():
    """Two stacks take turns in the same memory, with new code each time."""
    source = """async def via_SIDE(): await SIDE()
async def SIDE(): await pause()"""

    async def pause():
        future = loop.create_future()
        loop.call_soon(future.set_result, None)
        await future

    def define(side):
        scope = {"pause": pause}
        exec(source.replace("SIDE", side), scope)
        return scope[f"via_{side}"]

    async def alternate():
        via_left, via_right = define("left"), define("right")
        for _ in range(200):
            await via_left()
            await via_right()

    loop = asyncio.get_running_loop()
    start(repeat(alternate), repeat(alternate))


async def retry_upload(seconds):
    for _ in range(10):
        await asyncio.sleep(seconds / 10)


async def wait_for_end(seconds):
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    if seconds:
        loop.call_later(seconds, done.set)
    else:
        loop.add_reader(sys.stdin, done.set)
    await done.wait()


async def main(mode, seconds, idle_tasks=0):
    if mode == "retry":
        return await retry_upload(float(seconds))
    queue = asyncio.Queue()
    start(*(serve_orders(queue) for _ in range(int(idle_tasks))))
    await globals()[mode]()
    print("ready", flush=True)
    await wait_for_end(float(seconds))
    print("spent", json.dumps(spent), flush=True)
    os._exit(0)


if "UVLOOP" in os.environ:
    import uvloop
    uvloop.install()
asyncio.run(main(*sys.argv[1:]))
