"""Pictures as SVG, laid out by Graphviz."""

import hashlib
import re
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from fsm.diagrams.dot import as_dot
from fsm.diagrams.picture import Picture
from fsm.diagrams.style import STAMP
from fsm.errors import FsmError

NEEDS_GRAPHVIZ = (
    "SVG needs Graphviz, which comes with fsm's `diagrams` extra: run `pip install pygraphviz`, or "
    "`pipx inject completion-fsm pygraphviz`. The formats `mermaid` and `dot` need nothing."
)
# In a process of its own, since Graphviz is not thread-safe and its font library writes warnings to stderr.
LAY_OUT = (
    "import sys, pygraphviz\n"
    "graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())\n"
    "sys.stdout.buffer.write(graph.draw(format='svg', prog='dot'))"
)
SEAL = re.compile(r"<!-- sha256 (\w+) -->\s*\Z")


def has_graphviz() -> bool:
    return find_spec("pygraphviz") is not None


def _laid_out(picture: Picture) -> Element:
    done = subprocess.run([sys.executable, "-P", "-c", LAY_OUT], input=as_dot([picture]).encode(), capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise FsmError(f"Graphviz failed with exit code {done.returncode}: {said}\n{NEEDS_GRAPHVIZ}")
    svg = ElementTree.fromstring(done.stdout)
    for element in list(svg.iter()):
        element.tag = element.tag.rpartition("}")[2]
        element.attrib.pop("id", None)  # those of two pictures would clash
        element[:] = [child for child in element if not child.tag.endswith("}title")]  # they only hold ids
    return svg


def _digest(pictures: Sequence[Picture], body: str) -> str:
    return hashlib.sha256((as_dot(pictures) + body).encode()).hexdigest()


def as_svg(pictures: Sequence[Picture]) -> str:
    """Side by side. In one layout they would share rows, and each would stretch the other."""
    if not has_graphviz():
        raise FsmError(NEEDS_GRAPHVIZ)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg")
    SubElement(svg, "title").text = ". ".join(picture.root.name for picture in pictures)
    SubElement(svg, "desc").text = STAMP
    SubElement(svg, "rect", width="100%", height="100%", fill="white")
    width = height = 0
    for part in map(_laid_out, pictures):
        _, _, wide, high = (round(float(number)) for number in part.attrib["viewBox"].split())
        SubElement(svg, "g", transform=f"translate({width})").extend(part)
        width, height = width + wide, max(height, high)
    svg.attrib |= {"width": str(width), "height": str(height), "viewBox": f"0 0 {width} {height}"}
    body = ElementTree.tostring(svg, encoding="unicode") + "\n"
    return f"{body}<!-- sha256 {_digest(pictures, body)} -->\n"


def shows(svg: str, pictures: Sequence[Picture]) -> bool:
    """Whether it was drawn from these pictures, by any version of Graphviz, and was not edited since."""
    seal = SEAL.search(svg)
    return seal is not None and seal[1] == _digest(pictures, svg[: seal.start()])
