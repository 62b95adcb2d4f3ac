"""Options that several verbs share. Each set reaches its verb as one record."""

import functools
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

Verb = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def gathered(argument: str, record: Callable[[], type], *options: Callable[[Verb], Verb]) -> Callable[[Verb], Verb]:
    """Add `options` to a verb, which gets them as `argument`: the dataclass, from `record()`, with their names."""

    def decorate(verb: Verb) -> Verb:
        @functools.wraps(verb)
        def run(**given: Any) -> None:
            kind = record()
            own = {field.name: given.pop(field.name) for field in fields(kind) if field.name in given}
            verb(**given, **{argument: kind(**own)})

        command: Verb = run
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _read_options() -> type:
    from daskrr.files.options import ReadOptions

    return ReadOptions


reading_options = gathered(
    "reading",
    _read_options,
    click.option("--categorical", multiple=True, metavar="COL", help="A column is text, whatever it looks like."),
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option("--skip", type=int, metavar="N", help="The number of lines above the table."),
    click.option("--sep", metavar="C", help="The separator: one character, or 'tab'."),
    click.option("--quote", metavar="C", help="The quote character; '' for none."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="For text that isn't UTF-8, such as cp1252."),
    click.option("--decimal", metavar="C", help="',' for decimal commas."),
    click.option("--thousands", metavar="C", help="What groups the digits of a number."),
    click.option("--date-format", metavar="FORMAT", help="A strptime pattern, such as %d/%m/%y."),
    click.option("--na", multiple=True, metavar="TEXT", help="One more spelling of a gap."),
    click.option("--default-na/--no-default-na", default=True, help="Whether NA, ?, null and the like are gaps."),
)
