"""What a published version carries: current scores, and neither images nor paths."""

import json
import re
from pathlib import Path

import pytest
import teams
from helpers import ANIMALS, cupl, refused, results, said, save_bank, save_folder, shell
from teams import PUBLISH, V2, commit, listed, release, state

import prompt_bank
from prompt_bank import Provenance, dvc_repo, scores

hub = teams.hub
STORED = Path(__file__).with_name("stored") / "1"
OLD_RESULT = json.loads(next(STORED.glob("results/*_refined.json")).read_text())


def save_result(path, bank="a/banks/pets.json", **changes):
    own = {"bank": "pets", "prompts": "pets", "bank_digest": prompt_bank.load(bank).digest}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(OLD_RESULT | own | changes))
    return Path(path)


def test_a_version_carries_its_scores_and_note(hub, tiny, animals, tmp_path):
    save_bank(V2, "other.json")
    cupl(
        f"eval --dataset animals --bank a/banks/pets.json --baseline other.json {tiny} --output out"
    )
    own = results()["pets"]
    cupl(PUBLISH, "--results", "out", "--note", "First try")
    entry = listed()["1.0.0"]
    assert [score["prompts"] for score in entry["scores"]] == ["pets", "pets+standard"]
    assert entry["scores"][0]["score"] == own["score"]
    gain = own["score"] - results()["standard"]["score"]
    assert entry["scores"][0]["gain"] == pytest.approx(gain, abs=1e-6)
    [row] = cupl("list hub.git").splitlines()[2:]
    shown = [f"{100 * own['score']:.2f}", f"{100 * gain:+.2f}", "animals", "local-dir:tiny"]
    assert all(part in row for part in [*shown, entry["date"], "First try"])
    assert "pets+standard" in cupl("show --repo hub.git pets")
    assert str(tmp_path.parent) not in shell("git cat-file -p pets@v1.0.0", "hub.git")


def test_the_gain_is_never_from_another_bank():
    theirs, standard = ({"value": value, "low": -1, "high": 1} for value in (0.5, 0.1))
    old = OLD_RESULT | {"difference": theirs}
    assert scores.score_of(old, "").gain == 0.5
    assert scores.score_of(old | {"baseline": "b", "over_standard": standard}, "").gain == 0.1
    assert scores.score_of(old | {"baseline": "b", "over_standard": None}, "").gain is None


def test_a_score_that_saw_images_or_labels_says_so(hub):
    save_result("a/anywhere/1.json", labelled_images=3, dropped_classes=1)
    Path("a/anywhere/broken.json").write_text("{")
    for text in (cupl(PUBLISH), cupl("list hub.git"), cupl("show --repo hub.git pets")):
        assert "saw 3 labelled images and 6 unlabelled images, 6 of them scored" in text
        assert "without 1 class" in text


def test_scores_of_an_earlier_bank_are_not_recorded(hub):
    save_result("a/results/1.json")
    save_bank(V2, "a/banks/pets.json")
    commit()
    assert "no score of the bank as it is now" in refused(PUBLISH, "--results", "a/results")
    assert "carries no score" in said(PUBLISH)
    assert listed()["1.0.0"]["scores"] == []


def test_a_pipelines_stale_scores_are_refused_even_after_dvc_commit(hub):
    def score(value):
        found = scores.in_results([save_result("scored.json", score=value)])
        path = scores.committed_path(Path("a"), "pets")
        prompt_bank.files.write(path, scores.Scores({"pets": found}).model_dump_json())
        commit()

    dvc_repo.initialise(Path("a"), subdir=False)
    outs = "[{banks/pets.json: {cache: false, persist: true}}]"
    Path("a/dvc.yaml").write_text(f"stages:\n  bank: {{cmd: 'true', outs: {outs}}}\n")
    shell("dvc commit --force", "a")
    score(0.7533)
    bank = Path("a/banks/pets.json")
    bank.write_text(bank.read_text().replace("whiskers", "wings"))
    cupl(f"seal {bank}")
    assert "out of date with stage" in refused(PUBLISH)
    shell("dvc commit --force", "a")
    commit()
    assert "out of date with its scores" in refused(PUBLISH)
    score(0.6467)
    cupl(PUBLISH)
    assert [score["score"] for score in listed()["1.0.0"]["scores"]] == [0.6467]


def test_a_tag_holds_no_path_that_the_first_release_recorded(hub):
    origin = Provenance(llm="openai:../home/ann/m.gguf", recipe="/home/ann/mine.yaml")
    save_bank(ANIMALS, "a/banks/pets.json", dataset="/home/ann/birds", provenance=origin)
    places = {"dataset": "/home/ann/birds", "pretrained": "C:\\Users\\ann\\best.pt"}
    save_result("a/results/1.json", model="local-dir:/home/ann/clip", **places)
    commit()
    cupl(PUBLISH)
    entry = listed()["1.0.0"]
    assert not re.search(r"\bann\b", json.dumps(entry))
    assert (entry["llm"], entry["scores"][0]["pretrained"]) == ("openai:m.gguf", "best.pt")


def test_following_the_manual_commits_no_image(hub, tiny, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/sharing.md").read_text(encoding="utf-8")
    monkeypatch.chdir("a")
    save_folder(Path("birds"), ["heron", "egret", "swift"], each=2)
    sentences = {name: [f"A {name} flies."] for name in ("heron", "egret", "swift")}
    Path("prompts.json").write_text(json.dumps(sentences))
    blocks = re.findall(r"```sh\n(.+?)```", page.partition("## Mending")[0], re.S)
    for line in "".join(blocks).replace("$REPO", hub).splitlines():
        program, _, rest = line.partition(" ")
        if program == "cupl":
            cupl(rest, *[tiny] * (rest.startswith("eval") or "--model" in rest))
        else:
            shell(line)
    published = shell("git ls-tree -r --name-only birds@v1.0.0", hub).split()
    assert published == ["banks/pets.json", "birds.json", "dvc.yaml"]
    assert listed(hub)["1.0.0"]["scores"]


def write(*paths, content="x"):
    for path in paths:
        prompt_bank.files.write(f"a/{path}", f"{content}{path}")


def ignored_too_late():
    write("shots/one.jpg")
    commit()
    Path("a/.gitignore").write_text("/shots/\n")


def deleted_again():
    write("data/one.heic")
    commit()
    shell("git rm -r data", "a")


@pytest.mark.parametrize(
    "add_images",
    [
        lambda: save_folder(Path("a/data/birds"), ["heron", "swift"], each=1),
        lambda: save_folder(Path("a/mine/set"), ["Red_Fox"], each=1),
        lambda: write(*(f"holiday/é {n}.JPG" for n in range(11))),
        lambda: write("wds/0.tar"),
        lambda: write("out/details/pets.npz"),
        lambda: write("page.html", content='{"jpeg": "/9j/4AAQ"}'),
        lambda: write("old.html", content="<title>cupl report</title>"),
        ignored_too_late,
        deleted_again,
    ],
)
def test_a_tag_that_would_carry_images_is_refused(hub, add_images):
    add_images()
    commit()
    before = state(), shell("git show-ref", "hub.git")
    assert "would carry images" in refused(PUBLISH)
    assert (state(), shell("git show-ref", "hub.git")) == before


def test_a_readmes_pictures_pass_and_a_dataset_may_be_shared_on_purpose(hub):
    write("logo.png", "docs/screenshot.png")
    release(ANIMALS, "1.0.0")
    save_folder(Path("a/data/birds"), ["cat"], each=2)
    commit()
    shell("git push", "a")
    assert "'data/birds/cat/0.png'" in refused("publish a/banks/pets.json --version 2.0.0")
    cupl("publish a/banks/pets.json --version 2.0.0 --with_images")
    assert list(listed()) == ["1.0.0", "2.0.0"]
