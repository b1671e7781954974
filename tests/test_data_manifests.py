"""Manifests, as spreadsheets and scripts save them."""

import shutil
from pathlib import Path

import pytest
from data_files import counted, opened, rows_of, written
from helpers import cupl, refused, results, said

from cupl_plugin.cache import file_keys
from cupl_plugin.datasets import (
    DatasetSpec,
    expand_names,
    labelled_images,
    local_paths,
    unlabelled_images,
)
from prompt_bank import CuplError
from prompt_bank.names import ClassName

CLASSES = [ClassName(name) for name in ("owl", "red fox", "dog", "cat")]


def manifest(head, row, file="labels.csv", end="\n"):
    """The images of `animals`, last first."""
    lines = [
        row.format(
            path=path,
            whole=path.resolve(),
            windows=str(path).replace("/", "\\").upper(),
            bare=path.with_suffix(""),
            label=label,
            id="cdr".index(label[0]),
            n=n,
        )
        for n, (path, label) in enumerate(reversed(rows_of("animals")))
    ]
    return written(file, end.join([head, *lines, ""]))


@pytest.mark.parametrize(
    ("head", "row", "more"),
    [
        ("image,label", "{path},{label}", {}),
        ("\ufeffFile Name;Class", "{windows};{label}", {"end": "\r\n;\r\n"}),
        ("Survey 2024,\n\nSpecies,Photo", " {label} , {path} ", {}),
        ("Survey, spring\nimage,label", '"{path}","{label}"', {"end": "\r"}),
        ("sep=;\npath;category", "./{path};{label}", {}),
        ("filepath\tclass_id\tclass_name", "{whole}\t{id}\t{label}", {"file": "m.TSV"}),
        ("image\tlabel", "{path}\t{label}", {"file": "m.txt"}),
        ("", "{path} {label}", {"file": "m.txt"}),
        ("", "{label},{path}", {}),
        (",x,animal,", "{n},{path},{label},", {}),
        ("id,breed", "{bare},{label}", {}),
        ("filename,path,label", "{n}.png,{path},{label}", {}),
        ("image,label,pred_label,notes", '{path},{label},cat,"a, b"', {}),
        ("image,label", "../{path},{label}", {"file": "lists/m.csv"}),
        ("image,label,split", "{path},{label},Test\n{path},owl,train", {}),
        ("image,label,data set", "{path},{label},testing\n{path},owl,valid", {}),
        ("image,label", "{path},{label}\n{path},{label}\n{path},\n{path},#N/A", {}),
        ("image,label,probability,status,runner_up", "{path},{label},0.4,unknown,cat", {}),
        ("image,label,guess", "{path},{label},cat", {}),
    ],
)
def test_a_manifest_equals_the_folder(animals, head, row, more):
    dataset, folder = opened(manifest(head, row, **more)), opened(animals)
    assert (dataset.classes, dataset.templates) == (folder.classes, folder.templates)
    assert dataset.load_images().digest == folder.load_images().digest


def test_flags_name_the_columns_and_the_folder(animals):
    manifest("a,b,c,d", "{path},{label},{id},one\n{path},owl,9,two", "lists/m.csv")
    assert "--label_column" in refused("classes lists/m.csv")
    flags = "--image_column a --label_column 2 --split_column D --split one"
    assert "--dataset_root" in refused(f"classes lists/m.csv {flags}")
    assert counted(f"lists/m.csv {flags} --dataset_root .") == {"cat": 5, "dog": 5, "red fox": 5}


@pytest.mark.parametrize(
    ("head", "row", "cause"),
    [
        ("image,label", "{path},{id}", "--names"),
        ("image,class,species", "{path},mammal,{label}", "--label_column"),
        ("image,mask,picture,label", "{path},{path},{path},{label}", "--image_column"),
        ("image,label,split", "{path},{label},train", "pass --split, one of 'train'"),
        ("image,label", "{path},{label}\n{path},owl", "two labels"),
        ("image,label", "{path},{label}, grey", "extra cells"),
        ("image,label", "{path},{label}\n,owl", "names no image"),
        ("image,label,guess", "{path},,{label}", "fill in"),
        ("image,guess", "{path},{label}", "--label_column"),
        ("image", "{path}", "fill in"),
        ("image,label", "{path},cat", "two or more"),
    ],
)
def test_a_doubtful_manifest_is_refused_with_the_cause(animals, head, row, cause):
    assert cause in refused(f"classes {manifest(head, row)}")


def test_rows_of_an_unknown_split_are_named(animals):
    manifest("image,label,split", "{path},{label},test\n{path},owl,tset\n{path},owl,")
    assert "left out the rows whose split is '', 'tset'" in said("classes labels.csv")


def test_numbers_get_their_names(animals):
    written("names.txt", "0 cat\n1 dog\n2 red fox")
    dataset = opened(manifest("image,label", "{path},{id}.0"), names="names.txt")
    assert dataset.load_images().digest == opened(animals).load_images().digest


def test_missing_files_come_in_one_error_that_holds_no_path_from_above(animals, tiny):
    manifest("image,label", "{whole},{label}", "lists/m.csv")
    for name in ("cat/1.png", "dog/2.png"):
        (animals / name).unlink()
    line = "eval --dataset lists/m.csv --output out"
    for message in (refused("classes lists/m.csv"), refused(line, tiny)):
        assert "cat/1.png" in message and "dog/2.png" in message
    cupl(f"{line} --skip_unreadable", tiny)
    result = results()["standard"]
    assert (result["dataset"], result["images"]) == ("m", 13)
    assert result["skipped"] == ["dog/2.png: no such file", "cat/1.png: no such file"]


def test_a_file_is_not_guessed_between_two_spellings(animals):
    shutil.copy("animals/cat/0.png", "animals/cat/0.PNG")
    written("m.csv", "image,label\nanimals/cat/0.Png,cat\nanimals/dog/0.Png,dog")
    assert opened("m.csv").load_images().unreadable == ["animals/cat/0.Png: no such file"]


def test_a_manifest_behind_a_link_finds_its_images(animals):
    manifest("image,label", "../{path},{label}", "lists/m.csv")
    Path("far/away").mkdir(parents=True)
    Path("far/away/link").symlink_to("../../lists")
    assert sum(counted("far/away/link/m.csv").values()) == 15


def test_rows_without_a_label_are_unlabelled(animals):
    rows = ["cat/0.png,Cat", "cat/1.png,", "cat/2.png,cat ", "red_fox/0.png,Red_Fox"]
    spec = DatasetSpec(written("animals/todo.csv", "\n".join(["image,label", *rows])))
    assert counted(spec.name) == {"Cat": 2, "Red Fox": 1}
    assert "left out 1 images that have no label" in said(f"classes {spec.name}")
    assert len(unlabelled_images(spec)) == 4
    images = labelled_images(spec, CLASSES)
    assert dict(zip(images.paths, images.labels, strict=True)) == {
        "animals/cat/0.png": 3,
        "animals/cat/2.png": 3,
        "animals/red_fox/0.png": 1,
    }
    assert set(local_paths(spec)) == {spec.name, *unlabelled_images(spec).paths}


def test_a_mistyped_label_is_named_with_its_near_match(animals):
    spec = DatasetSpec(written("m.csv", "image,label\nanimals/red_fox/0.png,red fxo"))
    with pytest.raises(CuplError, match=r"'red fxo' \(near: 'red fox'\)"):
        labelled_images(spec, CLASSES)


def test_a_table_is_no_list_of_datasets(animals):
    names = [manifest("image,label", "{path},{label}"), manifest("", "{path} {label}", "m.txt")]
    assert expand_names(names) == names
    assert expand_names([written("d.parquet", "")]) == ["d.parquet"]
    assert "is no dataset" in refused(f"eval --dataset {written('d.xlsx', 'PK')} --output out")


def test_a_manifest_named_for_a_split_takes_its_folders_name(animals):
    dataset = opened(manifest("image,label", "../{path},{label}", "zoo/val.csv"))
    assert (dataset.name, dataset.split) == ("zoo", "val")


def test_a_sample_reads_only_its_own_files(animals, monkeypatch):
    hashed, expected = [], opened(animals).load_images().sample(3, 0).digest
    monkeypatch.setattr(
        "cupl_plugin.datasets.dataset.file_keys",
        lambda paths: hashed.extend(paths) or file_keys(paths),
    )
    sample = opened(manifest("image,label", "{path},{label}")).load_images().sample(3, 0)
    assert sample.digest == expected and hashed == sample.paths and len(hashed) == 3
