"""Flags: derived from the settings, or shared by several commands."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

if TYPE_CHECKING:
    from cupl_plugin.settings import Setting

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
POSITIVE = click.IntRange(min=1)


def flag(name: str, help: str) -> Decorator:
    return click.option(name, is_flag=True, help=help)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
force = flag("--force", "Replace the output even if this command did not write it.")
output_bank = click.option("--output", required=True, metavar="BANK", help="The bank to write.")


def _type_of(setting: "Setting") -> Any:
    if setting.choices:
        return click.Choice(setting.choices)
    if setting.kind == tuple[float, float]:
        return (click.FloatRange(min=0),) * 2
    if setting.low is None:
        return setting.kind
    ranged: Any = click.IntRange if setting.kind is int else click.FloatRange
    return ranged(setting.low, setting.high)


class _Flags(NamedTuple):
    group: str
    argument: str
    only: Sequence[str] | None
    without: Sequence[str]
    required: Sequence[str]
    many: Sequence[str]
    defaults: Mapping[str, Any]
    helps: Mapping[str, str]
    envvars: Mapping[str, str]

    def _settings(self) -> tuple[Any, dict[str, "Setting"]]:
        """The class, and the chosen settings by their parameters' names."""
        from cupl_plugin import settings

        group = getattr(settings, self.group)
        chosen = [
            setting
            for setting in settings.settings_of(group)
            if setting.key not in self.without and (self.only is None or setting.key in self.only)
        ]
        return group, {
            s.key if s.key in self.many else f"{self.argument}_{s.name}": s for s in chosen
        }

    def _option(self, name: str, setting: "Setting") -> click.Option:
        key = setting.key
        names = [*(f"--{spelling}" for spelling in (key, *setting.also)), name]
        details: dict[str, Any] = {"help": self.helps.get(key, setting.help)}
        if setting.kind is bool:
            return click.Option(names, is_flag=True, **details)
        if key in self.required:
            details["required"] = True
        elif (default := self.defaults.get(key, setting.default)) not in (None, ""):
            details["default"] = [default] if key in self.many else default
        return click.Option(
            names,
            type=_type_of(setting),
            metavar=setting.metavar,
            multiple=key in self.many,
            envvar=self.envvars.get(key),
            show_envvar=key in self.envvars,
            **details,
        )

    def options(self) -> list[click.Option]:
        return [self._option(*pair) for pair in self._settings()[1].items()]

    def gather(self, values: dict[str, Any]) -> None:
        group, chosen = self._settings()
        given = {s: values.pop(name) for name, s in chosen.items() if s.key not in self.many}
        fields = {s.name: not v if s.inverted else v for s, v in given.items() if v is not None}
        values[self.argument] = group(**fields)


def of(
    group: str,
    argument: str,
    only: Sequence[str] | None = None,
    without: Sequence[str] = (),
    required: Sequence[str] = (),
    many: Sequence[str] = (),
    defaults: Mapping[str, Any] | None = None,
    helps: Mapping[str, str] | None = None,
    envvars: Mapping[str, str] | None = None,
) -> Decorator:
    """The flags of a class in `settings`, which reach the command as one instance, `argument`.

    Each of the `many` takes several values, and is an argument of its own.
    """
    flags = _Flags(
        group, argument, only, without, required, many, defaults or {}, helps or {}, envvars or {}
    )

    def add(command: Any) -> Any:
        command.__click_params__ = [*getattr(command, "__click_params__", []), flags]
        return command

    return add


class Command(click.Command):
    """Derives its flags on first use, so that `cupl --help` imports no settings."""

    _declared: list[Any]
    _params: list[click.Parameter] | None = None

    @property
    def params(self) -> list[click.Parameter]:
        if self._params is None:
            parts = (p.options() if isinstance(p, _Flags) else [p] for p in self._declared)
            self._params = [param for part in parts for param in part]
        return self._params

    @params.setter
    def params(self, declared: list[click.Parameter]) -> None:
        self._declared = declared

    def invoke(self, context: click.Context) -> Any:
        for flags in self._declared:
            if isinstance(flags, _Flags):
                flags.gather(context.params)
        return super().invoke(context)


class ManyValues(Command):
    """Takes `--dataset a b`, as clip_benchmark does, as well as `--dataset a --dataset b`."""

    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        repeatable = {name for option in self.params if option.multiple for name in option.opts}
        expanded: list[str] = []
        current = None
        for word in words:
            if word.startswith("-"):
                name = "--" + word[2:].replace("-", "_")
                current = name if name in repeatable else None
            elif current and expanded[-1][:2] != "--":
                expanded.append(current)
            expanded.append(word)
        return super().parse_args(context, expanded)


class _Group(click.Group):
    command_class = Command
    group_class = type


def group() -> click.Group:
    return _Group()
