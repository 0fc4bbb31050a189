# SPDX-License-Identifier: GPL-2.0
"""The HTML report in a browser, used by real clicks and keys."""

import json
import re
from contextlib import contextmanager

from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait

from lib import chromium

# Of the timeline: the width of the threads' names, and the height of a lane.
LABELS, LANE = 190, 19

UNITS = {"ns": 1, "µs": 1e3, "us": 1e3, "ms": 1e6, "s": 1e9}

BOXES = """return [...document.querySelectorAll(arguments[0])]
    .filter(element => element.checkVisibility() || element.matches("script"))
    .map(element => ({...element.getBoundingClientRect().toJSON(), element,
                      text: element.textContent,
                      colour: getComputedStyle(element).backgroundColor}))"""
# The worst ratio of WCAG 2 between any text and what lies behind it.
WORST_CONTRAST = """
const pen = new OffscreenCanvas(1, 1).getContext("2d");
function luminance(colours) {
    for (const colour of colours) {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(c => c / 255)
        .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
return [...document.querySelectorAll("body :not(script)")].filter(element =>
    element.checkVisibility() && [...element.childNodes].some(node =>
        node.nodeType === Node.TEXT_NODE && node.data.trim())).map(element => {
    const behind = [];
    let opacity = 1;
    for (let at = element; at; at = at.parentElement) {
        behind.unshift(getComputedStyle(at).backgroundColor);
        opacity *= getComputedStyle(at).opacity;
    }
    const ratio = luminance(behind) /
        luminance([getComputedStyle(element).color]);
    return [Math.max(ratio, 1 / ratio) * opacity, element.outerHTML];
}).sort((a, b) => a[0] - b[0])[0];
"""
PASTE_BOX = """const box = document.createElement("textarea");
box.onkeydown = event => event.stopPropagation();
document.body.append(box);
return box;"""


class Page:
    """The page handles input at once, so a finished action needs no wait."""

    def __init__(self, driver):
        self.driver = driver

    def boxes(self, selector):
        """Of each that is shown: its text, x, y, width, height and colour."""
        return self.driver.execute_script(BOXES, selector)

    def text(self, selector):
        return self.boxes(selector)[0]["text"]

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def hover(self, box):
        self.actions().move_to_element(box["element"]).perform()

    def click(self, box):
        """A box, or a selector."""
        if isinstance(box, str):
            box = self.boxes(box)[0]
        box["element"].click()

    def drag(self, start, end):
        """To the nearest pixels. With start as end, it is a click."""
        actions = self.actions()
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*map(round, start)).pointer_down()
        pointer.move_to_location(*map(round, end)).pointer_up()
        actions.perform()

    def scroll(self, point, across, down, held=None):
        actions = self.actions()
        if held:
            actions.key_down(held).perform()
        actions.scroll_from_origin(
            ScrollOrigin.from_viewport(*map(round, point)), across,
            down).perform()
        if held:
            actions.key_up(held).perform()

    def scroll_to(self, selector):
        """For a click on what the status line would otherwise cover."""
        self.driver.execute_script(
            "document.querySelector(arguments[0]).scrollIntoView()", selector)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def texts(self, selector):
        return [box["text"] for box in self.boxes(selector)]

    def until(self, condition):
        """For what a browser does later: a wheel's turn, Back, a resize."""
        WebDriverWait(self.driver, 120, 0.01).until(lambda _: condition())

    def tab_to(self, selector):
        for _ in range(30):
            if self.boxes(f"{selector}:focus"):
                break
            self.press(Keys.TAB)
        assert self.boxes(f"{selector}:focus")

    def pasted(self):
        box = self.driver.execute_script(PASTE_BOX)
        box.send_keys(Keys.CONTROL, "v")
        return box.get_property("value").splitlines()

    def worst_contrast(self):
        """The ratio, and the element that has it."""
        return self.driver.execute_script(WORST_CONTRAST)

    def resize(self, width, height):
        if self.driver.name == "firefox":
            self.driver.set_window_size(width, height + 100)
        else:
            chromium.resize(self.driver, width, height)

    @contextmanager
    def as_on_a_phone(self):
        """Gives the width and the height. Firefox is at least 500 wide."""
        self.resize(480, 700)
        try:
            self.until(lambda: not self.too_wide("#flame > *", 500))
            yield self.driver.execute_script(
                "return [innerWidth, innerHeight]")
        finally:
            self.resize(1280, 900)

    def too_wide(self, selector, width=None):
        """The text of those, and of the controls, that overflow the window."""
        width = width or self.driver.execute_script("return innerWidth")
        return [box["text"]
                for box in self.boxes(f"button, input, p, li, {selector}")
                if box["left"] < 0 or box["right"] > width]

    def frames(self, selector=""):
        return {box["text"]: box
                for box in self.boxes(f"#flame > div{selector}")}

    def on_timeline(self, fraction, lane=0):
        [box] = self.boxes("#timeline")
        return (box["x"] + LABELS + fraction * (box["width"] - LABELS),
                box["y"] + LANE * (lane + 0.5))


def parse_times(text):
    """Each length of time in the text, in nanoseconds."""
    return [float(number) * UNITS[unit] for number, unit in
            re.findall(r"([\d.]+) (ns|µs|us|ms|s)\b", text)]


def new_requests(driver):
    """In Chromium, since the last call."""
    events = (json.loads(line["message"])["message"]
              for line in driver.get_log("performance"))
    urls = (event["params"]["request"]["url"] for event in events
            if event["method"] == "Network.requestWillBeSent")
    return [url for url in urls if not url.startswith("data:")]
