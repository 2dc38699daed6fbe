"""The `fsm` command's entry point."""

import sys


def main() -> int:
    if sys.argv[1:2] == ["hook"] and len(sys.argv) == 4:  # hosts call this on every step, so it skips the parser
        if sys.argv[3] == "shell":
            from fsm.cli.shell_hook import shell_hook

            return shell_hook(sys.argv[2])
        from fsm.hosts.hook import hook

        return hook(sys.argv[2], sys.argv[3])
    from fsm.cli.main import main as command

    return command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
