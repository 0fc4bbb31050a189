# SPDX-License-Identifier: GPL-2.0
"""Questions about the stacks of a JSON report."""


def names(stack, kernel=False, inlined=False):
    """Root first."""
    return [frame["name"] for frame in stack["frames"]
            if frame["kernel"] == kernel
            and (inlined or not frame.get("inlined"))]


def has_run(sequence, run):
    return any(sequence[start:start + len(run)] == list(run)
               for start in range(len(sequence)))


def through(report, *run, **options):
    """The stacks with these frames in a row. There must be some."""
    found = [stack for stack in report["stacks"]
             if has_run(names(stack, **options), run)]
    assert found, f"no {run} in:\n" + "\n".join(
        ";".join(names(stack, **options)) for stack in report["stacks"][:10])
    return found


def is_whole(stack):
    return stack["whole"]


def whole_through(report, *run, **options):
    found = through(report, *run, **options)
    assert all(map(is_whole, found)), [names(stack) for stack in found]
    return found


def all_names(report):
    return {frame["name"] for stack in report["stacks"]
            for frame in stack["frames"]}


def whole_share(report):
    """Of the time that has a stack: a busy machine loses some altogether."""
    taken = [stack for stack in report["stacks"] if names(stack, kernel=True)]
    return (sum(stack["time_ns"] for stack in taken if is_whole(stack))
            / sum(stack["time_ns"] for stack in taken))


def notes(report):
    return "\n".join(report["notes"])
