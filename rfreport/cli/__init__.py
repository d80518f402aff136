"""The `rfreport` command. Each subcommand is a module with a `command`, which imports what it needs as it runs."""

try:
    from rfreport.cli.group import main
except KeyboardInterrupt:
    raise SystemExit(130) from None

__all__ = ["main"]
