"""The manual: the Markdown pages of docs/, as HTML and as sections to search."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

from cellsel_resources import MANUAL

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_TITLE_WEIGHT = 8
"""A word in a section's title counts as much as this many in its text."""


class Link(NamedTuple):
    """A file, and perhaps one of its headings."""

    path: Path
    anchor: str = ""

    @classmethod
    def to(cls, address: str, folder: Path = MANUAL) -> "Link":
        """From an address as the pages write it, such as `results.md#markers`."""
        name, _, anchor = unquote(address).partition("#")
        return cls((folder / name).resolve(), anchor)

    @property
    def url(self) -> str:
        return f"{self.path.as_uri()}#{self.anchor}".removesuffix("#")


class ManualSection(NamedTuple):
    title: str
    link: Link
    text: str


class ManualPage(NamedTuple):
    """`links` has the target of every link and picture, but for those to the web."""

    html: str
    sections: list[ManualSection]
    links: list[Link]

    @property
    def title(self) -> str:
        return self.sections[0].title


START_PAGE = Link.to("index.md")


@cache
def read_page(path: Path) -> ManualPage:
    tokens = _MARKDOWN.parse(path.read_text(encoding="utf-8"))
    headings: list[tuple[str, Link, list[str]]] = []
    links: list[Link] = []
    seen: Counter[str] = Counter()
    for before, token in zip([None, *tokens], tokens, strict=False):
        links += _resolve_links(token.children or [], path)
        if before and before.type == "heading_open":
            # GitHub's rule, so that one link serves there and here.
            anchor = re.sub(r"[^\w -]", "", title := _plain(token)).lower().replace(" ", "-")
            before.attrSet("id", unique := f"{anchor}-{seen[anchor]}".removesuffix("-0"))
            seen[anchor] += 1
            headings.append((title, Link(path, unique), []))
        elif headings and token.content:
            headings[-1][2].append(_plain(token))
    sections = [ManualSection(title, link, " ".join(texts)) for title, link, texts in headings]
    return ManualPage(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}), sections, links)


def contents() -> list[Path]:
    """The start page, then the others in the order in which it names them."""
    named = (link.path for link in read_page(START_PAGE.path).links if link.path.suffix == ".md")
    return list(dict.fromkeys([START_PAGE.path, *named]))


def search(words: list[str]) -> list[ManualSection]:
    """The sections that hold all the words, or words that start so, the best first."""
    patterns = [re.compile(word_pattern(word), re.IGNORECASE) for word in words]
    ranked = []
    for page in map(read_page, contents()):
        for section in page.sections:
            hits = [
                _TITLE_WEIGHT * len(pattern.findall(section.title))
                + len(pattern.findall(f"{page.title} {section.text}"))
                for pattern in patterns
            ]
            if all(hits):
                ranked.append((sum(count**0.5 for count in hits), section))
    return [section for _, section in sorted(ranked, key=lambda hit: -hit[0])]


def word_pattern(word: str) -> str:
    return rf"(?<![a-z]){re.escape(word)}"


def _plain(token: Token) -> str:
    if token.children is None:
        return " " if token.type == "softbreak" else token.content
    return "".join(map(_plain, token.children))


def _resolve_links(tokens: list[Token], page: Path) -> list[Link]:
    """Make the addresses absolute. A file of the repository is not installed, so its link is only text."""
    links = []
    for token in tokens:
        key = "src" if token.type == "image" else "href"
        if (address := str(token.attrs.get(key, ""))) and not urlsplit(address).scheme:
            link = Link.to(page.name + address if address.startswith("#") else address, page.parent)
            links.append(link)
            token.attrs = {key: link.url} if link.path.is_relative_to(MANUAL) else {}
    return links
