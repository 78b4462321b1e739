"""Starts the command, with the plugins of other installed packages."""

import os
import sys

from ._plugins import plugin_folders


def main() -> None:
    folders = [*plugin_folders(), os.environ.get("ZT_PLUGIN_PATH", "")]
    command = os.path.join(os.path.dirname(__file__), "bin", "ztconvert")
    os.execve(
        command, ["ztconvert", *sys.argv[1:]], os.environ | {"ZT_PLUGIN_PATH": ":".join(folders)}
    )


if __name__ == "__main__":
    main()
