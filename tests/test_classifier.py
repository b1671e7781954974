"""`Classifier`: the number that `eval` prints is the accuracy of the thing that is shipped."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from banks import fitted_bank, save_tree
from helpers import ANIMALS, bank_of, cupl, picture, predictions, refused, results, save_bank
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import prompt_bank
from cupl_plugin import Classifier, zero_shot_classifier
from cupl_plugin.cache import file_keys
from cupl_plugin.classifier.confidence import calibration_error
from cupl_plugin.classifier.rules import LevelScorer
from cupl_plugin.datasets import DatasetSpec, open_dataset
from prompt_bank import CuplError
from prompt_bank.bank import LevelRule, SeenImages

EVAL = "eval --dataset animals --output out"


@pytest.fixture
def model(tiny_dir):
    return f"local-dir:{tiny_dir}"


@pytest.fixture
def paths(animals):
    return sorted(animals.glob("*/*.png"))


def by_the_formula(q, share, tolerance):
    if len(q) == 1:
        return q[0]
    counted = [q[1]]
    for j in range(2, len(q)):
        if q[j] - q[j - 1] <= tolerance:
            break
        counted.append(q[j])
    return share * q[0] + (1 - share) * sum(counted) / len(counted)


def test_the_worked_example():
    score = LevelScorer([np.array([0.20, 0.24, 0.28, 0.26, 0.40])[:, None]], LevelRule())
    assert score(np.ones((1, 1)))[0, 0] == pytest.approx(0.23)


@given(
    st.lists(st.integers(1, 8), min_size=1, max_size=6),
    st.floats(0, 1),
    st.sampled_from([0, 1, -2]),
    st.integers(0, 99),
)
def test_the_vectorised_score_is_the_formula(depths, share, tolerance, seed):
    random = np.random.default_rng(seed)  # Whole numbers, so that exact ties occur.
    means = [random.integers(-2, 3, (depth, 3)).astype(float) for depth in depths]
    images = random.integers(-2, 3, (5, 3)).astype(float)
    expected = [[by_the_formula(m @ image, share, tolerance) for m in means] for image in images]
    rule = LevelRule(base_weight=share, tolerance=tolerance)
    assert np.allclose(LevelScorer(means, rule)(images), expected)


def test_every_row_of_eval_can_be_run(paths, model):
    fitted_bank(model)
    cupl(f"{EVAL} --bank {save_tree()} fitted.json --class_names --model {model}")
    rows = {
        "standard": Classifier.from_classes(list(ANIMALS), model=model),
        "classname": Classifier.from_classes(list(ANIMALS), class_names=True, model=model),
        "tree": Classifier.load("tree.json", model=model),
        "tree-flat": Classifier.load("tree.json", flat=True, model=model),
        "tree+standard": Classifier.load("tree.json", with_standard=True, model=model),
        "fitted": Classifier.load(prompt_bank.load("fitted.json")),
    }
    assert rows.keys() == results().keys()
    for name, classifier in rows.items():
        found = classifier.predict(paths)
        assert [classifier.classes.index(one.label) for one in found] == predictions(name)
        # Random weights give few labels, so the probabilities must agree as well.
        right = np.array(predictions(name)) == np.repeat(range(3), 5)
        error = calibration_error(np.array([one.probability for one in found]), right)
        assert error == pytest.approx(results()[name]["calibration_error"], abs=1e-5)


def test_it_takes_images_in_every_form_and_from_several_threads(paths, model):
    classifier = Classifier.load(save_bank(ANIMALS), model=model)
    stored = {p: p.read_bytes() for p in Path(".cache").rglob("*") if p.is_file()}
    expected = classifier.probabilities(paths)
    assert expected.shape == (15, 3) and np.allclose(expected.sum(1), 1)
    pictures = [Image.open(path).convert("RGB") for path in paths]
    forms = [pictures, list(map(str, paths)), [p.read_bytes() for p in paths], np.array(pictures)]
    for form in forms:
        assert np.allclose(classifier.probabilities(iter(form)), expected, atol=1e-5)
        assert np.allclose(classifier.probabilities(form[4]), expected[4:5], atol=1e-5)
    with ThreadPoolExecutor(4) as pool:
        found = [one for (one,) in pool.map(classifier.predict, pictures)]
    assert np.allclose([one.probability for one in found], expected.max(1), atol=1e-5)
    assert found[0].top[0] == (found[0].label, found[0].probability) and len(found[0].top) == 3
    assert classifier.predict([]) == [] and classifier.probabilities([]).shape == (0, 3)
    assert stored == {p: p.read_bytes() for p in Path(".cache").rglob("*") if p.is_file()}
    with pytest.raises(CuplError, match="cannot read image 1"):
        classifier.predict([picture(0), b"no image"])
    with pytest.raises(CuplError, match="cannot read absent.png"):
        classifier.predict("absent.png")


def test_statuses_with_real_weights(shared_cache):
    from sklearn.datasets import load_sample_images

    dataset = open_dataset(DatasetSpec("sample"))
    images = dataset.load_images().sample(20, 0)
    classifier = Classifier.from_classes(dataset.classes)
    own = classifier.predict(opener() for opener in images.openers)
    truth = [dataset.classes[label] for label in images.labels]
    right = np.array([one.label for one in own]) == truth
    sure = np.array([one.status == "sure" for one in own])
    assert 0.2 < sure.mean() < 0.8 and right[sure].mean() > right[~sure].mean()
    assert sum(one.status == "unknown" for one in own) <= 5
    assert all(
        (one.probability >= 0.85) == (one.status == "sure")
        for one in own
        if one.status != "unknown"
    )
    temple, flower = load_sample_images().images
    assert [one.status for one in classifier.predict([temple, flower])] == ["unknown"] * 2


def test_a_bank_that_saw_images_judges_by_them(paths, model):
    classifier = Classifier.load(fitted_bank(model, familiar=paths[:2]), min_probability=0)
    assert [one.status for one in classifier.predict(paths[:4])] == ["sure"] * 2 + ["unknown"] * 2


def test_a_fitted_bank_is_used_with_its_model_alone(animals, model, other_tiny):
    fitted_bank(model)
    cupl(f"{EVAL} --bank fitted.json")
    assert results().keys() == {"standard", "fitted"}
    assert results()["fitted"]["model"] == f"local-dir:{Path(model).name}"
    for line in (f"{EVAL} --bank", "classify animals --bank", "export --output stock"):
        assert "run `cupl refine` on its parent" in refused(f"{line} fitted.json", other_tiny)
    assert "leave out --with_standard" in refused(
        "classify animals --bank fitted.json --with_standard"
    )


def test_weights_fitted_by_release_0_1_are_tied_to_their_model_too(animals, other_tiny):
    stored = Path(__file__).parent / "stored/1/refined.json"
    assert "was fitted to local-dir:tiny" in refused(
        f"classify animals --bank {stored}", other_tiny
    )


def test_images_whose_labels_a_bank_saw_are_left_out_of_every_row(paths, model):
    def seeing(some):
        marks = b"".join(key[:6] for key in file_keys(list(map(str, some))))
        packed = base64.b64encode(marks).decode()
        seen = SeenImages(count=len(some), digest="", balanced=False, fingerprints=packed)
        return fitted_bank(model, labelled=seen)

    table = cupl(f"{EVAL} --bank {seeing(paths[::4])} {save_bank(ANIMALS)}")
    assert "fitted saw 4 labelled images" in table and "4 images whose labels" in table
    assert {(row["images"], row["left_out"]) for row in results().values()} == {(11, 4)}
    assert [results()[name]["labelled_images"] for name in ("fitted", "bank")] == [4, 0]
    cupl(results()["bank"]["command"].removeprefix("cupl "))
    assert results("results")["bank"]["images_digest"] == results()["bank"]["images_digest"]
    assert "saw the label of every image" in refused(f"{EVAL} --bank {seeing(paths)}")


def test_dropped_classes_are_counted_and_can_be_shipped(paths, tiny):
    save_bank(ANIMALS | {f"thing {n}": [f"thing number {n}"] for n in range(40)})
    assert "bank: dropped 40 classes" in cupl(f"{EVAL} --bank bank.json", tiny)
    Path("kept.txt").write_text("Red_Fox\ncat\ndog\n")
    lines = cupl("classify animals --bank bank.json --classes kept.txt --json", tiny).splitlines()
    numbers = {"cat": 0, "dog": 1, "Red Fox": 2}
    assert [numbers[json.loads(line)["label"]] for line in lines] == predictions("bank")


def test_the_drop_in_keeps_to_a_banks_rule_and_model(model, other_tiny):
    import open_clip

    network, tokenizer = open_clip.create_model(model), open_clip.get_tokenizer(model)
    names = list(ANIMALS)
    tree, fitted = map(prompt_bank.load, (save_tree(), fitted_bank(model)))
    with pytest.raises(CuplError, match="no matrix can hold its rule"):
        zero_shot_classifier(network, tokenizer, names, tree, "cpu")
    for bank in (tree.flattened(), fitted, bank_of(ANIMALS)):
        matrix = zero_shot_classifier(network, tokenizer, names, bank, "cpu")
        assert np.allclose(matrix.T, Classifier.load(bank, model=model).rule.vectors, atol=1e-5)
    other = open_clip.create_model(other_tiny.removeprefix("--model="))
    with pytest.raises(CuplError, match="not to this model"):
        zero_shot_classifier(other, tokenizer, names, fitted, "cpu")


def test_calibration_error_weighs_bins_by_their_images():
    stated, right = np.array([0.95, 0.95, 0.95, 1.0, 0.35]), np.array([1, 1, 0, 1, 1])
    assert calibration_error(stated, right) == pytest.approx((0.85 + 0.65) / 5)
