import re
import runpy
from pathlib import Path

from cupl_plugin.project.jobs import Job, Refinement, read_jobs
from cupl_plugin.recipes import load_recipe

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_cli_reference_is_current():
    assert runpy.run_path(str(ROOT / "scripts/cli_reference.py"))["reference"]() == page("cli.md")


def test_links_lead_somewhere():
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)]+)\)", path.read_text(encoding="utf-8")):
            file, _, anchor = link.partition("#")
            target = path.parent / file if file else path
            assert target.exists(), link
            if anchor:
                headings = re.findall("^#+ (.+)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], link


def test_the_yaml_examples_are_valid_and_every_job_key_is_listed():
    for name, file in (("pipelines.md", "params.yaml"), ("llms.md", "mine.yaml")):
        Path(file).write_text(re.search("```yaml(.+?)```", page(name), re.S)[1])
    assert len(read_jobs().names) == 4 and len(load_recipe("mine.yaml").questions) == 2
    for key, field in (Job.model_fields | Refinement.model_fields).items():
        assert f"`{field.alias or key}`" in page("pipelines.md")
