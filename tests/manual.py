"""Follow a page of the manual from top to bottom, as a reader would, and check what it shows.

| Code block | What is done with it |
|---|---|
| Any whose first line is `# FILE` | Written to that file |
| `yaml` with `layers` or `extends` | Analysed |
| `console` | Each `$ command` is run, and must print the lines below it. `...` stands for any text |
| `pycon` | Run as a doctest. The blocks of a page share their names |
"""

import doctest
import re
import shlex
import subprocess
from pathlib import Path

import rfreport

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEED_PYTORCH = [ROOT / "docs" / name for name in ("your-model.md", "pytorch.md", "models.md")]


def code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def has_examples(page):
    return any(language in ("yaml", "console", "pycon") for language, _ in code_blocks(page))


def follow(page, cli, write):
    names = {}
    for language, block in code_blocks(page):
        named = re.match(r"# ([\w/]+\.\w+)\n", block)
        if named:
            write(named[1], block)
        if language == "yaml" and re.search("^(layers|extends):", block, re.M):
            assert len(rfreport.analyze(named[1] if named else write("configs/example.yaml", block)).layers)
        elif language == "console":
            check_commands(block, cli)
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session, clear_globs=False).failed == 0
            names = session.globs


def check_commands(block, cli):
    status = None
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        program, *arguments = shlex.split(command, comments=True)
        if command == "echo $?":
            printed = f"{status}\n"
        elif program == "rfreport":
            result = cli(*arguments)
            status = result.exit_code
            # A page may leave out what goes to standard error, unless the command failed.
            printed = result.stdout if status != 2 and matches(shown, result.stdout) else result.output
        else:
            printed = subprocess.run([program, *arguments], check=True, capture_output=True, text=True).stdout
        assert matches(shown, printed), f"$ {command}\n{printed}"


def matches(shown, printed):
    return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
