"""Folders: the level of the classes, their names, --names, and how a bank meets them."""

import json
from pathlib import Path

import pytest
from data_files import counted, opened, written
from helpers import bank_of, cupl, picture, refused, results, said, save_bank, save_folder

from cupl_plugin.datasets import DatasetSpec, classes_of, local_paths, unlabelled_images
from prompt_bank import CuplError, Provenance
from prompt_bank.matching import match

pytestmark = pytest.mark.usefixtures("shared_cache")
INATURALIST = "00002_Animalia_Chordata_Aves_Pelecaniformes_Ardeidae_Ardea_cinerea"


def tree(layout):
    """`a/b` is a folder with an image, `a/b/` an empty one, and a name with a suffix a file."""
    for number, entry in enumerate(layout.split(",")):
        path = Path("set", entry)
        if entry.endswith("/"):
            path.mkdir(parents=True)
        elif path.suffix in (".txt", ".json", ".db"):
            written(path, "notes")
        else:
            path = path if path.suffix == ".png" else path / "0.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture(number).save(path)
    return "set"


@pytest.mark.parametrize(
    ("layout", "classes"),
    [
        ("images/otter,images/heron,meta/notes.txt", "heron,otter"),
        ("v1/images/otter,v1/images/heron,v1/images/cover.png,v1/tmp/,cover.png", "heron,otter"),
        ("otter,heron,results/row.json,owl/,fox/Thumbs.db", "fox,heron,otter,owl"),
        ("otter/,heron/", "heron,otter"),
        ("seg_train/sea,seg_train/ice,seg_test/sea,seg_test/forest", "forest,sea"),
        ("seg_train/seg_train/ice,seg_test/seg_test/a,seg_test/seg_test/b,seg_pred/x", "a,b"),
        ("Training Data/a,Training Data/b,Testing Data/c,Testing Data/d", "c,d"),
        ("Training/a,Training/b,Testing/c,Testing/d,extra", "c,d"),
        ("data/train/a,data/test/b,data/test/c,README.txt", "b,c"),
        ("b/barn,b/beach", "barn,beach"),
        ("a/abbey,b/barn,b/bar/indoor", "abbey,bar indoor,barn"),
        ("A,B,C", "A,B,C"),
        ("A320,Concorde,F/A-18,F-16A/B", "A320,Concorde,F/A-18,F-16A/B"),
        ("train,car,boat", "boat,car,train"),
        ("train station,test tube", "test tube,train station"),
        ("cat,dog,fox/2023,fox/2024", "cat,dog,fox"),
        ("cat/images,dog/images", "cat,dog"),
        ("cat_images,dog_images", "cat images,dog images"),
        ("cat/cat,dog,fox/images", "cat,dog,fox"),
        ("cat/train,cat/test,dog/train,dog/test", "cat,dog"),
        ("RiverBank,01 pine wood", "pine wood,river bank"),
        ("AnnualCrop,Forest,TVMonitor", "annual crop,Forest,TV monitor"),
        ("1_otter,2_heron,3-red_fox", "otter,heron,red fox"),
        ("001.Barn_Owl,002.Wren", "Barn Owl,Wren"),
        ("n01440764,n02008041,n02085620-Chihuahua", "tench,heron,Chihuahua"),
        ("Red_Fox,red fox,cat", "Red Fox,cat"),
    ],
)
def test_a_folder_gives_its_real_classes(layout, classes):
    assert list(counted(tree(layout))) == classes.split(",")


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ("train/steam,train/diesel,car,boat", "--class_level 1 for 'boat', 'car', 'train'"),
        ("bird/heron,bird/swift,fish/pike,fish/eel", "--class_level 2 for 'heron', 'swift'"),
        ("north/otter,north/heron,south/otter,south/heron", "--class_level"),
        ("images/otter,images/heron,docs,samples", "--class_level"),
        ("animals/otter,animals/heron,docs", "--class_level"),
        ("images/otter,images/heron,masks/otter,masks/heron", "--class_level"),
        ("0.png,1.png,2.png,old,small", "--class_level 1 for 'old', 'small'"),
        ("T-shirt/top,coat,dress", "--class_level 1 for 'T-shirt'"),
        ("bird/heron,fish/pike", "--class_level 2 for 'heron', 'pike'"),
        ("images,annotations/trimaps", "--class_level"),
        ("train/otter,train/heron,val/otter,val/heron", "pass --split, one of 'train', 'val'"),
        ("test_a/x,test_a/y,test_b/x,test_b/y,train/x", "several splits"),
        ("seg_train,seg_test", "a subfolder for each class"),
        ("images,labels/0.txt", "a subfolder for each class"),
        ("0.png,1.png", "CSV"),
        ("1,2,10", "--names"),
        ("c0,c1", "--names"),
        ("class_0,class_1", "--names"),
        (f"{INATURALIST},heron,otter", "--names"),
        ("Cat,cat", "two or more"),
    ],
)
def test_a_doubtful_folder_gets_a_question_and_no_score(layout, cause):
    assert cause in refused(f"classes {tree(layout)}")
    with pytest.raises(CuplError):
        opened("set")


def test_the_level_can_be_named():
    tree("test/north/otter,test/north/heron,test/south/otter,train/north/fox")
    assert counted("set --class_level 2") == {"north": 2, "south": 1}
    assert counted("set --class_level 3") == {"heron": 1, "otter": 2}
    assert "has 0 at --class_level 9" in refused("classes set --class_level 9")


def test_splits_inside_classes_stay_apart():
    tree("cat/train/0.png,cat/train/1.png,cat/test,dog/train,dog/test")
    assert counted("set") == {"cat": 1, "dog": 1}
    assert counted("set --split train") == {"cat": 2, "dog": 1}


def test_what_is_left_out_is_named():
    printed = said(f"classes {tree('otter,heron,raw/notes.txt,cover.png')}")
    assert "left out 'raw'" in printed and "1 images in no class folder" in printed


def test_unlabelled_images_come_from_the_split_of_any_layout():
    tree("all/seg_train/a/x,all/seg_train/b,all/seg_test/1")
    assert len(unlabelled_images(DatasetSpec("set", split="train"))) == 2
    assert unlabelled_images(DatasetSpec("set")).names == ["1/0.png"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("n.csv", "label,name\n1,otter\n2,heron\n10,red_fox\n11,unused"),
        ("n.csv", "\ufeffname;id\r\notter;001\r\nheron;002\r\nred fox;010\r\n"),
        ("n.csv", "id,name,count\n1.0,otter,2\n2.0,heron,1\n10.0,red fox,10"),
        ("n.txt", "1 otter\n2 heron\n10 red fox"),
        ("n.txt", "/o/otter 1\n/h/heron 2\n/r/red_fox 10"),
        ("n.txt", "1 001.otter\n2 002.heron\n10 010.red_fox"),
        ("n.json", '{"1": "otter", "2": "heron", "10": "RedFox"}'),
        ("n.yml", "'1': otter\n'2': heron\n'10': red fox"),
        ("n.yaml", "names: {1: otter, 2: heron, 10: red fox}"),
    ],
)
def test_names_pair_labels_with_words_by_label_and_not_by_position(file, text):
    assert list(counted(f"{tree('1,2,10')} --names {written(file, text)}")) == [
        "otter",
        "red fox",
        "heron",
    ]
    spec = DatasetSpec("set", names=file)
    assert local_paths(spec) == opened("set", names=file).inputs == ["set", file]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,otter\n2,heron", "'10' are numbers or ids"),
        ("1,otter\x00\n2,heron\n10,fox", "is no class name"),
        ("otter\nheron\nfox", "must pair labels"),
        ("1,otter\n1,mink\n2,heron\n10,fox", "names '1' twice"),
    ],
)
def test_a_names_file_that_leaves_doubt_is_refused(text, cause):
    assert cause in refused(f"classes {tree('1,2,10')} --names {written('n.csv', text)}")


def test_names_may_join_classes_and_are_taken_to_the_letter():
    written("n.csv", f"{INATURALIST},heron\negret,heron\nPlayStation,PlayStation")
    found = counted(f"{tree(f'{INATURALIST},egret,PlayStation')} --names n.csv")
    assert found == {"heron": 2, "PlayStation": 1}


def test_a_mismatch_prints_the_file_that_mends_it(tiny):
    tree("RiverBank,PineWood,Sea")
    save_bank({name: [f"A {name}."] for name in ("river bank land", "pine wood", "sea", "ice")})
    line = "eval --dataset set --bank bank.json --output out"
    ready = refused(line, tiny).partition("--names names.csv:\n")[2]
    assert ready.split() == ["label,name", "RiverBank,river", "bank", "land"]
    cupl(f"{line} --names {written('names.csv', ready)}", tiny)
    assert results()["bank"]["images"] == 3


def test_a_bank_from_a_synset_list_meets_folders_and_imagenet_by_id():
    ids = {"n02012849": "crane", "n03126707": "crane", "n01443537": "Carassius auratus"}
    listed = classes_of(written("synsets.txt", "".join(f"{k} {v}\n" for k, v in ids.items())))
    pairs = [(entry.name, [entry.wordnet_id]) for entry in listed.names]
    bank = bank_of(pairs, provenance=Provenance(settings=listed.record()))
    found = match(bank, opened(tree(",".join(ids))).names)
    assert [(entry.name, entry.sentences[0].text) for entry in found] == [
        ("goldfish", "n01443537"),
        ("crane bird", "n02012849"),
        ("construction crane", "n03126707"),
    ]
    assert match(bank, opened("imagenet1k").names[1:2])[0].sentences[0].text == "n01443537"


def test_a_bank_that_has_the_labels_as_written_still_matches():
    written_as = ["01 pine wood", "002.Barn_Owl", "RiverBank"]
    bank = bank_of({name: [name] for name in written_as})
    found = match(bank, opened(tree(",".join(written_as))).names)
    assert {entry.name: entry.sentences[0].text for entry in found} == dict(
        zip(["pine wood", "Barn Owl", "river bank"], written_as, strict=True)
    )


@pytest.mark.parametrize(
    ("name", "folders", "classes", "templates"),
    [
        ("cub", ["001.Black_Albatross", "002.Sooty"], ["Black Albatross", "Sooty"], 1),
        ("places365", ["a/abbey", "b/bar/indoor"], ["abbey", "bar indoor"], 80),
        ("places365", ["abbey", "bar-indoor"], ["abbey", "bar indoor"], 80),
        ("ucf101", ["ApplyLipstick", "YoYo"], ["Apply Lipstick", "Yo Yo"], 48),
        ("kinetics700", ["test/air drums", "test/yoga", "train/yoga"], ["air drums", "yoga"], 28),
        ("birdsnap", ["Wren", "train"], ["Wren", "train"], 1),
    ],
)
def test_the_papers_folder_datasets(name, folders, classes, templates):
    dataset = opened(name, root=str(save_folder(Path("data"), folders, each=1)))
    assert (dataset.name, dataset.classes, len(dataset.templates)) == (name, classes, templates)


def test_a_folder_as_people_have_them(animals, tiny):
    for stray in (".DS_Store", "notes.txt", "cat/Thumbs.db", "cat/._0.png", ".git/x.png"):
        written(animals / stray, "stray")
    (animals / "owl").mkdir()
    (animals / "cat/1.png").rename(animals / "cat/1.PNG")
    (animals / "dog/loop").symlink_to("..")
    (animals / "dog/cut.png").write_bytes((animals / "dog/0.png").read_bytes()[:200])
    (animals / "dog/gone.png").symlink_to("nowhere")
    line = f"eval --dataset {animals.resolve()} --output out"
    assert "dog/cut.png" in refused(line, tiny)
    (result,) = json.loads(cupl(f"{line} --skip_unreadable --json", tiny))
    assert (result["images"], result["sentences"], len(result["skipped"])) == (15, 4 * 80, 2)
    assert result["dataset"] == "animals" and str(Path.cwd()) not in str(result["skipped"])
    assert result["metrics"]["mean_per_class_recall"] == pytest.approx(result["metrics"]["acc1"])


def test_unlabelled_images_keep_no_trace_of_their_folders(animals):
    Path("heap").mkdir()
    for n, path in enumerate(sorted(animals.glob("*/*"), reverse=True)):
        Path(f"heap/{n}.png").write_bytes(path.read_bytes())
    sorted_, heap = (unlabelled_images(DatasetSpec(name)) for name in ("animals", "heap"))
    assert sorted_.keys == heap.keys and not sorted_.labels.any()
