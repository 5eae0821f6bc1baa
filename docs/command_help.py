"""A MkDocs hook that puts each command's own help at the end of commands.md, and prepares fences for the site."""

import argparse
import re

from persona_test.cli import _parser


def help_sections(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield f"## `{command.prog}`\n\n```text\n{command.format_help()}```\n"
                yield from help_sections(command)


def on_page_markdown(markdown, page, **_):
    # The word after a fence's language only tells the tests how to run the block.
    markdown = re.sub(r"(?m)^( *```\w+) fragment$", r"\1", markdown)
    return "\n".join([markdown, *help_sections(_parser([]))]) if page.file.src_uri == "commands.md" else markdown
