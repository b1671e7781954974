import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_cli_reference_is_current():
    assert runpy.run_path(str(ROOT / "scripts/cli_reference.py"))["reference"]() == page("cli.md")


def test_links_lead_somewhere():
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", path.read_text(encoding="utf-8")):
            file, _, anchor = link.partition("#")
            target = path.parent / file if file else path
            assert target.exists(), link
            if anchor:
                headings = re.findall("^#+ (.+)", target.read_text(encoding="utf-8"), re.M)
                slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in slugs, link


def test_every_command_in_the_manual_has_only_real_flags():
    from cupl_plugin.cli import main

    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = path.read_text(encoding="utf-8").replace("\\\n", "")
        for name, rest in re.findall(r"(?m)(?:^|`)cupl ([a-z]+)([^`\n&|]*)", text):
            if name in main.commands and not hasattr(main.commands[name], "commands"):
                known = {flag for param in main.commands[name].params for flag in param.opts}
                assert set(re.findall(r"--\w+", rest)) <= known | {"--help"}, (path.name, rest)
