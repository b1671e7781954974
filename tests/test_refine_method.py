"""The fit's arithmetic, on made-up vectors whose text is partly wrong, as CLIP's is."""

import numpy as np
import pytest

from cupl_plugin.classifier.confidence import FarFromCentres, calibration_error, softmax
from cupl_plugin.classifier.rules import unit
from cupl_plugin.refine import calibration
from cupl_plugin.refine.examples import UNLABELLED
from cupl_plugin.refine.linear import Linear, as_unit_vectors
from cupl_plugin.refine.method import Fitter
from cupl_plugin.refine.sifting import sift
from cupl_plugin.refine.text import Start
from cupl_plugin.refine.validation import cross_validate

CLASSES, WIDTH = 8, 64
_random = np.random.default_rng(0)
AXES = np.eye(WIDTH)
CENTRES = unit(np.pad(_random.normal(size=(CLASSES + 1, WIDTH - 2)), ((0, 0), (2, 0))))
_ERRORS = unit(np.pad(_random.normal(size=(CLASSES, WIDTH - 2)), ((0, 0), (2, 0))))
TEXT = unit(AXES[1] + 0.3 * AXES[0] + 0.15 * CENTRES[:CLASSES] + 0.22 * _ERRORS)
START = Start(TEXT, TEXT, 100, 80)


def drawn(sizes, seed=1):
    """A size after those of the classes is that of a foreign kind."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(0, 0.06, (len(labels), WIDTH))
    noise[:, :2] = 0
    return unit(AXES[0] + 0.3 * CENTRES[labels] + noise), labels


TEST, TRUTH = drawn([200] * CLASSES, seed=2)


def accuracy(vectors):
    return ((TEST @ vectors.T).argmax(1) == TRUTH).mean()


def fitted(sizes, balanced=False):
    images, labels = drawn(sizes)
    return Fitter(START, images, True, balanced).fit(np.full(len(labels), UNLABELLED))


def test_even_images_mend_the_text_without_any_label():
    assert accuracy(TEXT) < 0.87
    assert accuracy(fitted([50] * CLASSES).vectors) > accuracy(TEXT) + 0.1


@pytest.mark.parametrize(
    "sizes",
    [[1] * CLASSES, [1], [200], [80] * 4, [200, 100, 50, 25, 12, 6, 4, 4]],
    ids=["few", "one image", "one class", "half the classes", "a long tail"],
)
def test_few_or_skewed_images_do_no_harm(sizes):
    sizes = np.pad(sizes, (0, CLASSES - len(sizes)))
    draws = [fitted(np.roll(sizes, turn)) for turn in range(5)]
    assert np.mean([accuracy(found.vectors) for found in draws]) > accuracy(TEXT) - 0.005


def test_equal_sizes_are_assumed_only_when_stated():
    sizes = [10] * 7 + [300]
    assert fitted(sizes).step < 0.1 and fitted(sizes, balanced=True).step == 1


@pytest.mark.parametrize(
    ("sizes", "gain"),
    [([4] * CLASSES, 0.05), ([20, 9, 4, 2, 1, 1], 0.02), ([6] * 4, 0), ([9], 0), ([1], 0)],
)
def test_any_number_of_labels_a_class_helps_or_does_no_harm(sizes, gain):
    images, labels = drawn(sizes)
    vectors = Fitter(START, images, False, False).fit(labels).vectors
    assert accuracy(vectors) >= accuracy(TEXT) + gain - 0.005


def test_labels_overrule_a_text_that_has_two_classes_swapped():
    swapped = TEXT[[1, 0, *range(2, CLASSES)]]
    images, truth = drawn([48] * CLASSES)
    labels = np.where(np.arange(len(truth)) % 6, UNLABELLED, truth)
    vectors = Fitter(Start(swapped, swapped, 100, 80), images, True, False).fit(labels).vectors
    assert ((TEST @ vectors.T).argmax(1) == TRUTH)[TRUTH < 2].mean() > 0.7


def test_cross_validation_sees_no_label_that_it_scores():
    images, truth = drawn([10] * CLASSES)
    fitter, shuffled = (
        Fitter(START, images, False, False),
        np.random.default_rng(0).permutation(truth),
    )
    held = cross_validate(fitter, truth)
    assert held.accuracy(held.cosines) == pytest.approx(
        accuracy(fitter.fit(truth).vectors), abs=0.08
    )
    held = cross_validate(fitter, shuffled)
    assert held.accuracy(held.cosines) < 0.3


def test_wrong_labels_head_the_suspects():
    images, labels = drawn([20] * CLASSES)
    labels[[3, 70]] = 5
    held = cross_validate(Fitter(START, images, False, False), labels)
    assert set(held.suspects(100)[:2]) == {3, 70} and len(held.suspects(100)) < 6


def test_unit_vectors_keep_a_linear_rule_with_its_biases():
    random = np.random.default_rng(0)
    lengths = random.uniform(0, 40, (CLASSES, 1))
    rule = Linear(100 * TEXT + lengths * CENTRES[:CLASSES], random.normal(0, 3, CLASSES))
    vectors = as_unit_vectors(rule, drawn([30] * CLASSES)[0])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert ((TEST @ vectors.T).argmax(1) == rule(TEST).argmax(1)).mean() > 0.97


def test_near_copies_and_foreign_images_are_set_aside_but_never_labelled_ones():
    images, truth = drawn([700] * CLASSES + [900])  # More than are compared at once.
    copies = unit(images[:40] + np.random.default_rng(0).normal(0, 0.005, (40, WIDTH)))
    labels = np.full(len(images) + 40, UNLABELLED)
    labels[-1] = 0

    def judge(some):
        return some @ CENTRES[-1] > 0.14

    found = sift(np.vstack([images, copies]), labels, TEXT, judge)
    assert found.copies[-40:-1].all() and found.kept[-1] and found.copies[:-40].mean() < 0.01
    assert found.foreign[:-40][truth == CLASSES].mean() > 0.85
    assert found.foreign[:-40][truth < CLASSES].mean() < 0.02


def test_a_judge_that_labels_contradict_is_ignored():
    images, truth = drawn([10] * CLASSES)
    labels = np.where(np.arange(len(truth)) % 10, UNLABELLED, truth)
    assert not sift(images, labels, TEXT, lambda some: np.ones(len(some), bool)).foreign.any()


def test_the_temperature_makes_probabilities_true():
    images, labels = drawn([12] * CLASSES)
    fitter = Fitter(START, images, False, False)
    found = fitter.fit(labels)
    scale = calibration.fitted_scale(fitter, found, cross_validate(fitter, labels))
    shares = softmax(scale * TEST @ found.vectors.T)
    assert calibration_error(shares.max(1), shares.argmax(1) == TRUTH) < 0.06


def test_unknown_is_far_from_the_images_seen_if_they_cover_the_classes():
    images, labels = drawn([40] * CLASSES)
    judge = FarFromCentres(calibration.familiar(images, labels, TEXT))
    assert 0 < judge(TEST).mean() < 0.05 and judge(drawn([0] * CLASSES + [200])[0]).mean() > 0.6
    assert calibration.familiar(*drawn([2] * CLASSES), TEXT) is None
    assert calibration.familiar(*drawn([40] * 4), TEXT) is None
