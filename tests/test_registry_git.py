"""Publishing and pulling under kills, races, hooks and other people's git settings."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import teams
from helpers import ANIMALS, cupl, refused, save_bank, shell, texts_of
from teams import PUBLISH, V2, commit, hook, listed, release, state

from prompt_bank import files

hub = teams.hub
# Dies just before its Nth rename, which is how each file is put in place.
DYING = """
import os, signal, sys
from cupl_plugin.cli import main
left = iter(range(int(sys.argv[1]) - 1))
def audit(event, _):
    if event == "os.rename" and next(left, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(audit)
main(sys.argv[2:])
"""


def start(line, **options):
    """In a process group of its own, as at a terminal. $CUPL is its process id."""
    command = ["sh", "-c", f"CUPL=$$ exec cupl {line}"]
    # A background job ignores Ctrl-C, and hands that down.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, start_new_session=True, preexec_fn=heed, **options)


def die_at_rename(number, line):
    command = [sys.executable, "-B", "-c", DYING, str(number), *line.split()]
    assert subprocess.run(command).returncode == -signal.SIGKILL


def wait_for(path):
    for _ in range(3000):
        if Path(path).exists():
            return
        time.sleep(0.02)
    pytest.fail(f"{path} never came")


def assert_published_once():
    heads = [shell("git rev-parse main pets@v1.0.0^{commit}", side) for side in ("a", "hub.git")]
    assert len(set("".join(heads).split())) == 1
    assert shell("git rev-list --count main", "hub.git") == "2\n"
    assert shell("git status --porcelain --untracked-files=no", "a") == ""
    cupl("pull hub.git pets --output got.json")
    assert texts_of("got.json") == ANIMALS
    assert "exists already" in refused(PUBLISH)


@pytest.mark.parametrize(
    ("place", "name"),
    [
        ("a/.git/hooks/pre-commit", "KILL"),
        ("a/.git/hooks/post-commit", "KILL"),
        ("a/.git/hooks/pre-push", "TERM"),
        ("hub.git/hooks/pre-receive", "TERM"),
        ("hub.git/hooks/post-receive", "INT"),
        ("hub.git/hooks/post-receive", "KILL"),
    ],
)
def test_the_retry_finishes_a_killed_publish(hub, place, name):
    killer = hook(place, f"kill -s {name} -- -$CUPL; sleep 30")
    assert start(PUBLISH).wait() != 0
    killer.unlink()
    cupl(PUBLISH)
    assert_published_once()


@pytest.mark.parametrize("number", [1, 2])
def test_the_retry_finishes_a_publish_killed_while_it_writes(hub, number):
    die_at_rename(number, PUBLISH)
    cupl(PUBLISH)
    assert_published_once()


def test_the_push_of_a_killed_publish_arrives_during_the_retry(hub, monkeypatch):
    here = Path.cwd()
    first = f"mkdir {here}/first && kill $CUPL && until [ -e {here}/second ]; do sleep 0.1; done"
    second = f"touch {here}/second; until [ -e {here}/arrived ]; do sleep 0.1; done"
    hook("a/.git/hooks/pre-push", f"if [ -e {here}/first ]; then {second}; else {first}; fi")
    hook("hub.git/hooks/post-receive", f"touch {here}/arrived")
    assert start(PUBLISH).wait() == -signal.SIGTERM
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2030-01-01T00:00:00Z")  # A new tag would differ.
    cupl(PUBLISH)
    assert_published_once()


def test_nothing_is_undone_when_only_git_is_killed(hub):
    killer = hook("a/.git/hooks/pre-push", "kill $PPID")
    assert "run the same command again" in refused(PUBLISH)
    killer.unlink()
    cupl(PUBLISH)
    assert_published_once()


def test_a_bank_changed_after_a_kill_is_published_as_it_is(hub):
    killer = hook("a/.git/hooks/pre-push", "kill -s KILL -- -$CUPL")
    start(PUBLISH).wait()
    killer.unlink()
    release(V2, "1.0.0")
    cupl("pull hub.git pets --output got.json")
    assert texts_of("got.json") == V2


def test_of_two_racing_publishers_one_wins_and_the_other_is_left_as_it_was(hub):
    shell(f"git clone {hub} b")
    save_bank(V2, "b/banks/pets.json")
    commit("b")
    before = {team: state(team) for team in "ab"}
    runs = {team: start("publish banks/pets.json --version 1.0.0", cwd=team) for team in "ab"}
    winner, loser = sorted(runs, key=lambda team: runs[team].wait())
    assert (runs[winner].returncode, runs[loser].returncode) == (0, 1)
    assert state(loser) == before[loser]
    cupl(f"pull {hub} pets --output got.json")
    assert Path("got.json").read_bytes() == Path(winner, "banks/pets.json").read_bytes()


def test_the_retry_finishes_a_killed_pull(hub, monkeypatch):
    release(ANIMALS, "1.0.0")
    cupl("pull hub.git pets --output got.json")
    release(V2, "2.0.0")
    with monkeypatch.context() as cloning:
        hook("template/hooks/reference-transaction", "kill -s KILL -- -$CUPL")
        cloning.setenv("GIT_TEMPLATE_DIR", str(Path("template").resolve()))
        cloning.setenv("TMPDIR", str(Path.cwd()))
        assert start("pull hub.git pets --output got.json").wait() == -signal.SIGKILL
    for number in (1, 2):
        die_at_rename(number, "pull hub.git pets --output got.json")
        assert texts_of("got.json") == ANIMALS
    cupl("pull hub.git pets --output got.json")
    assert texts_of("got.json") == V2
    assert len(json.loads(Path("cupl.lock").read_text())["hub.git"]) == 2


def test_pulls_at_once_keep_every_pin(hub, monkeypatch):
    release(ANIMALS, "1.0.0")
    release(V2, "2.0.0")
    hook("template/hooks/reference-transaction", f"touch {Path.cwd()}/began-$CUPL")
    monkeypatch.setenv("GIT_TEMPLATE_DIR", str(Path("template").resolve()))
    with files.updating("cupl.lock"):  # Neither can finish before both have begun.
        runs = [start(f"pull hub.git pets@v{n}.0.0 --output {n}.json") for n in (1, 2)]
        for run in runs:
            wait_for(f"began-{run.pid}")
    assert [run.wait() for run in runs] == [0, 0]
    pins = json.loads(Path("cupl.lock").read_text())["hub.git"]
    assert sorted(pins) == ["pets@v1.0.0", "pets@v2.0.0"]


def test_a_hook_sees_the_commits_files_and_may_refuse_it(hub):
    Path("a/other.yaml").write_text("staged: but not ours")
    shell("git add other.yaml", "a")
    before = state()
    hook("a/.git/hooks/pre-commit", "echo no thanks; exit 1")
    assert "no thanks" in refused(PUBLISH) and state() == before
    hook("a/.git/hooks/pre-commit", "git diff --cached --name-only -- '*.yaml' > ../seen")
    cupl(PUBLISH)
    assert Path("seen").read_text() == "dvc.yaml\n"
    assert state()[1] == "A  other.yaml\n"


def test_only_explicit_bare_repositories(hub, monkeypatch):
    Path("config").write_text("[safe]\nbareRepository = explicit\n[core]\nautocrlf = true\n")
    monkeypatch.setitem(os.environ, "GIT_CONFIG_GLOBAL", str(Path("config").resolve()))
    cupl(PUBLISH)
    assert list(listed()) == ["1.0.0"]
    cupl(f"pull file://{hub} pets --output got.json")
    assert Path("got.json").read_bytes() == Path("a/banks/pets.json").read_bytes()


def test_a_branch_is_pushed_to_the_one_that_it_tracks(hub):
    shell("git switch --create work --track origin/main", "a")
    cupl(PUBLISH)
    assert shell("git branch", "hub.git") == "* main\n"
    assert shell("git rev-parse main", "hub.git") == shell("git rev-parse work", "a")


def test_a_shallow_detached_checkout_pushes_only_the_tag(hub):
    shell("git commit --allow-empty -m more", "a")
    shell("git push", "a")
    shell("git init ci")
    shell(f"git remote add origin file://{hub}", "ci")
    shell("git fetch --depth 1 origin main", "ci")
    shell("git checkout --detach FETCH_HEAD", "ci")
    branches = shell("git show-ref --heads", "hub.git")
    cupl("publish ci/banks/pets.json --version 1.0.0")
    assert shell("git show-ref --heads", "hub.git") == branches
    cupl("pull hub.git pets --output got.json")
    assert texts_of("got.json") == ANIMALS
