#!/usr/bin/env python3
"""Writes the man page and the shell completions: lastcall --help | from-help.py VERSION FOLDER

The help is printed from the table of settings, so these cannot differ from it.
"""

import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

# "  -p, --port, PORT [default: 3800]", and on the next line what it means.
SETTING = re.compile(r"^  ((?:-[\w-]+, )+)([A-Z].*)\n {6}(.*)\n", re.MULTILINE)


class Option(NamedTuple):
    flags: list[str]
    takes_value: bool
    meaning: str


def roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")


def man_page(text: str, version: str) -> list[str]:
    lines = [f'.TH LASTCALL 1 "" "lastcall {version}"', ".SH NAME"]
    lines += [
        r"lastcall \- an HTTP server whose shutdown drops no request",
        ".SH DESCRIPTION",
    ]
    for paragraph in text.strip().split("\n\n"):
        paragraph += "\n"
        if settings := SETTING.findall(paragraph):
            lines += [".SH " + paragraph.split(":")[0].upper()]
            for flags, variable, meaning in settings:
                lines += [".TP", rf"\fB{roff(flags)}\fR{roff(variable)}", roff(meaning)]
        else:
            lines += [".SH MORE" if paragraph.startswith("  -h") else ".PP"]
            lines += [".nf", *map(roff, paragraph.splitlines()), ".fi"]
    return lines


def bash(commands: list[str], options: list[Option]) -> list[str]:
    flags = " ".join(flag for option in options for flag in option.flags)
    return [
        "_lastcall() {",
        "  case $COMP_CWORD,$2 in",
        f'    *,-*) COMPREPLY=($(compgen -W "{flags}" -- "$2")) ;;',
        f'    1,?*) COMPREPLY=($(compgen -W "{" ".join(commands)}" -- "$2")) ;;',
        "  esac",
        "}",
        "complete -o default -F _lastcall lastcall",
    ]


def zsh(commands: list[str], options: list[Option]) -> list[str]:
    first = f'1: : _alternative "commands:command:({" ".join(commands)})" "folders:folder:_files -/"'
    specs = [first, "*:file:_files"]
    for flags, takes_value, meaning in options:
        meaning = re.sub(r"[][:\\]", r"\\\g<0>", meaning)
        specs += [
            f"*{flag}[{meaning}]" + (":value:_files" if takes_value else "")
            for flag in flags
        ]
    return [
        "#compdef lastcall",
        "_arguments -S \\\n  " + " \\\n  ".join(map(shlex.quote, specs)),
    ]


def fish(commands: list[str], options: list[Option]) -> list[str]:
    lines = [f"complete -c lastcall -n __fish_use_subcommand -a '{' '.join(commands)}'"]
    for flags, takes_value, meaning in options:
        names = [
            f"-l {flag[2:]}" if flag.startswith("--") else f"-s {flag[1:]}"
            for flag in flags
        ]
        value = " -r" if takes_value else ""
        lines += [
            f"complete -c lastcall {' '.join(names)}{value} -d {shlex.quote(meaning)}"
        ]
    return lines


version, folder = sys.argv[1:]
text = sys.stdin.read()
commands = re.findall(r"^ {7}lastcall ([a-z]+)", text, re.MULTILINE)
options = [
    Option(flags.replace(",", "").split(), "[switch]" not in variable, meaning)
    for flags, variable, meaning in SETTING.findall(text)
]
options += [
    Option(["-h", "--help"], False, "List the settings"),
    Option(["-V", "--version"], False, "Print the version"),
]
for name, lines in {
    "lastcall.1": man_page(text, version),
    "lastcall.bash": bash(commands, options),
    "lastcall.zsh": zsh(commands, options),
    "lastcall.fish": fish(commands, options),
}.items():
    Path(folder, name).write_text("\n".join(lines) + "\n")
