# SPDX-License-Identifier: GPL-2.0
"""The README and the manual agree with the tool, and with each other."""

import re

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md",
         *sorted((ROOT / "docs").rglob("*.md"))]
# A quote follows a comment with its command. "[...]" stands for other lines.
QUOTE = re.compile(r"^<!-- sleepprof ([^\n]*) -->\n```text\n(.*?)^```",
                   re.M | re.S)
# These look like markers, but are read from the kernel or written for perf.
NOT_MARKERS = {"[confidentiality]", "[integrity]", "[kernel.kallsyms]",
               "[vsyscall]", "[dm_mod]"}
JANSSON_FORMAT = re.compile(r"\[[sbiIfnoO]+\]")


def quotes():
    return [pytest.param(command, text, id=f"{page.name}: {command}")
            for page in PAGES
            for command, text in QUOTE.findall(page.read_text())]


@pytest.mark.parametrize("command, text", quotes())
def test_a_quoted_report_is_still_printed(host, command, text):
    output = host.run([host.sleepprof, *command.split()], check=True,
                      cwd=ROOT / "tests/fixtures/manual",
                      env={"LC_ALL": "C.UTF-8"}).stdout
    rest = re.sub(" +\n", "\n", output)
    for part in text.split("[...]\n"):
        assert part in rest, output
        rest = rest.partition(part)[2]


@pytest.mark.parametrize("name", ["README.md", "docs/walkthroughs.md"])
def test_every_report_on_the_first_pages_is_checked(name):
    text = (ROOT / name).read_text()
    fences = re.findall(r"^```(\w*)", text, re.M)[::2]
    assert 0 < len(QUOTE.findall(text)) == len(fences) - fences.count("sh")


def test_every_marker_is_explained():
    markers = {marker for path in (ROOT / "tools").rglob("*.[ch]")
               for marker in re.findall(r'"(\[\w[\w ,.\'-]*\])"',
                                        path.read_text())}
    manual = (ROOT / "docs/markers.md").read_text()
    assert "[stack not readable]" in markers
    assert {marker for marker in markers - NOT_MARKERS
            if f"`{marker}`" not in manual
            and not JANSSON_FORMAT.fullmatch(marker)} == set()


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def test_every_link_leads_somewhere():
    links = [(page, page.parent / path if path else page, anchor)
             for page in PAGES for path, anchor in re.findall(
                 r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())]
    assert len(links) > 100
    assert [(page.name, target.name, anchor) for page, target, anchor in links
            if not target.exists()
            or (anchor and anchor not in anchors(target))] == []
