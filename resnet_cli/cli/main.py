"""The `resnet` command group: finds subcommands, spells their flags, and reports their errors."""

import importlib
from difflib import get_close_matches
from typing import Any

import click

from resnet_cli.errors import ResnetError
from resnet_cli.system.shell import write_utf8
from resnet_cli.terminal import printable

COMMANDS = ("gen-net", "train", "test", "predict", "report", "export", "data", "summary", "time")


def allow_both_dashes(command: click.Command) -> click.Command:
    """Give every long flag its one-dash and its two-dash spelling, as Caffe's flags have."""

    def both(flags: list[str]) -> list[str]:
        names = [flag.lstrip("-") for flag in flags]
        spelled = [dashes + name for name in names for dashes in ("-", "--")[: len(name)]]
        return list(dict.fromkeys(spelled))

    for parameter in command.params:
        if isinstance(parameter, click.Option):
            parameter.opts, parameter.secondary_opts = both(parameter.opts), both(parameter.secondary_opts)
    for subcommand in getattr(command, "commands", {}).values():
        allow_both_dashes(subcommand)
    return command


def _whole_flag(error: click.NoSuchOption, words: list[str]) -> click.NoSuchOption:
    """Click reads an unknown `-solvr` as the short flags -s -o ...; name what the user typed."""
    known = [flag for parameter in error.ctx.command.params for flag in parameter.opts] if error.ctx else []
    typed = (word.partition("=")[0] for word in words if word.startswith(error.option_name))
    flag = next((word for word in typed if word not in known), error.option_name)
    return click.NoSuchOption(flag, possibilities=get_close_matches(flag, known, n=1), ctx=error.ctx)


class _Commands(click.Group):
    """Imports a subcommand's module only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module("resnet_cli.cli." + cmd_name.replace("-", "_"))
        return allow_both_dashes(module.command)

    def invoke(self, ctx: click.Context) -> Any:
        words = list(ctx.args)
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            raise _whole_flag(error, words) from None
        except BrokenPipeError:
            raise  # click ends quietly when `| head` closes the pipe
        except (ResnetError, OSError) as error:
            raise click.ClickException(printable(str(error))) from error
        except MemoryError as error:
            raise click.ClickException(f"out of memory ({error}); use a smaller batch size") from error


@click.group(
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "-help", "--help"],
        "token_normalize_func": lambda word: word.replace("_", "-"),  # -batch_size is -batch-size
        "max_content_width": 110,
    },
    epilog="""\b
Example:
  resnet gen-net demo -out run
  resnet train run
\b
Shell completion (for zsh, change the word bash):
  eval "$(_RESNET_COMPLETE=bash_source resnet)"
""",
)
@click.version_option(None, "-version", "--version", package_name="resnet-cli", prog_name="resnet")
@click.pass_context
def main(context: click.Context) -> None:
    """Train, test and use image classifiers that are defined in Caffe's config files."""
    from resnet_cli.runs import log

    write_utf8()
    context.with_resource(log.on_stderr())
