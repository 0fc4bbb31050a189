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


def check_sleeps_are_whole(report):
    """Of state S: a wait for the disk can come in code that has no CFI."""
    taken = [stack for stack in report["stacks"]
             if stack["state"] == "S" and names(stack, kernel=True)]
    assert taken
    assert not [names(stack) for stack in taken if not is_whole(stack)]


def notes(report):
    return "\n".join(report["notes"])
