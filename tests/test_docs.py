"""The links, options and source paths that the documentation names must exist."""

import argparse
import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pictolex.cli.main import parser

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL_PAGES = sorted((ROOT / "docs").glob("*.md"))
FLAG_PATTERN = re.compile(r"(?<!\S)--?[a-z][a-z-]*")
VECMAP_FLAGS = {"--unsupervised"}

for_each_page = pytest.mark.parametrize(
    "page", [README, ROOT / "CHANGELOG.md", *MANUAL_PAGES], ids=lambda page: page.name
)


@cache
def parse_tokens(page):
    """Return the block tokens of `page` and their inline children."""
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def list_links(page):
    return [url for token in parse_tokens(page) if (url := token.attrs.get("href") or token.attrs.get("src"))]


def list_anchors(page):
    """Return the anchors that GitHub derives from the headings of `page`."""
    tokens = parse_tokens(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def list_code_lines(page):
    code_tokens = (token for token in parse_tokens(page) if token.type in ("code_inline", "fence"))
    return [line for token in code_tokens for line in token.content.splitlines()]


def collect_flags(command_parser):
    """Return the flags of `command_parser` and of its subcommands."""
    subcommand_flags = map(collect_flags, get_subparsers(command_parser).values())
    return set(command_parser._option_string_actions).union(*subcommand_flags)


def get_subparsers(command_parser):
    actions = (action for action in command_parser._actions if isinstance(action, argparse._SubParsersAction))
    return next((action.choices for action in actions), {})


@pytest.fixture(scope="module")
def flags_by_command():
    return {name: collect_flags(subparser) for name, subparser in get_subparsers(parser()).items()}


@pytest.fixture(scope="module")
def script_flags():
    scripts = (path for directory in ("scripts", "benchmarks") for path in (ROOT / directory).rglob("*.py"))
    return {flag for path in scripts for flag in re.findall(r'"(--[a-z-]+)"', path.read_text("utf-8"))}


def test_the_readme_links_to_every_page():
    assert {f"docs/{page.name}" for page in MANUAL_PAGES} <= set(list_links(README))


@for_each_page
def test_relative_links_resolve(page):
    for link in list_links(page):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = page.parent / (path or page.name)
            assert target.exists(), link
            assert not anchor or anchor in list_anchors(target), link


@for_each_page
def test_commands_and_flags_exist(page, flags_by_command, script_flags):
    known_flags = script_flags.union(VECMAP_FLAGS, *flags_by_command.values())
    for line in list_code_lines(page):
        command = line.removeprefix("pictolex ").partition(" ")[0]
        if command in flags_by_command:
            assert set(FLAG_PATTERN.findall(line)) <= flags_by_command[command], line
        elif line.startswith("--"):
            assert set(FLAG_PATTERN.findall(line)) <= known_flags, line
        else:
            assert not line.startswith("pictolex ") or command == "COMMAND", line


@for_each_page
def test_source_paths_exist(page):
    for path in filter(re.compile(r"\w+(/\w+)+\.(py|pot|toml)").fullmatch, list_code_lines(page)):
        assert (ROOT / path).exists() or (ROOT / "src/pictolex" / path).exists(), path
